// The lists of functions, frontier branches and inputs: sorted, searched and shown a page at a time.

/**
 * @template T
 * @typedef {{title: string, style?: string, cell: (row: T) => Child,
 *   key: (row: T) => number | bigint | string, descending?: boolean}} Column
 */

/**
 * @template T
 * @typedef {{label: string, choices: [string, (row: T) => boolean][]}} Filter
 */

const PAGE_ROWS = 200;

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T} row
 */
function tableRow(columns, row) {
  return html('tr', '', ...columns.map(column => html('td', column.style || '', column.cell(row))));
}

/**
 * @template T
 * @param {T[]} rows
 * @param {Column<T>} column
 * @param {boolean} descending
 */
function sorted(rows, column, descending) {
  const sign = descending ? -1 : 1;
  return rows.map(row => ({row, key: column.key(row)}))
    .sort((a, b) => a.key < b.key ? -sign : a.key > b.key ? sign : 0).map(({row}) => row);
}

/**
 * @template T
 * @param {{rows: T[], columns: Column<T>[], sortBy: string, filters: Filter<T>[], hint: string,
 *   matches: (row: T, word: string) => boolean, note?: string}} table
 */
function tableView({rows, columns, sortBy, filters, hint, matches, note}) {
  const search = html('input', {type: 'search', placeholder: hint, 'aria-label': hint});
  const selects = filters.map(({label, choices}) => html('select', {name: label, 'aria-label': label},
    ...choices.map(([name]) => html('option', '', name))));
  const count = html('span', {class: 'quiet', role: 'status'}), body = html('tbody', '');
  const more = button('Show more', showMore);
  const headers = columns.map(column => html('th', column.style || '', button(column.title, () => sort(column))));
  let ordered = rows, matching = rows;

  function showMore() {
    const page = matching.slice(body.rows.length, body.rows.length + PAGE_ROWS);
    body.append(...page.map(row => tableRow(columns, row)));
    more.hidden = body.rows.length === matching.length;
  }

  function refresh() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const tests = filters.map((filter, i) => filter.choices[Math.max(0, selects[i].selectedIndex)][1]);
    matching = ordered.filter(row => tests.every(test => test(row)) &&
      words.every(word => matches(row, word)));
    count.textContent = fraction({covered: matching.length, total: rows.length});
    body.replaceChildren();
    showMore();
  }

  /** @param {Column<T>} column */
  function sort(column) {
    const header = headers[columns.indexOf(column)], before = header.getAttribute('aria-sort');
    const descending = before ? before === 'ascending' : Boolean(column.descending);
    for (const other of headers) other.removeAttribute('aria-sort');
    header.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    ordered = sorted(rows, column, descending);
    refresh();
  }

  for (const control of [search, ...selects]) control.addEventListener('input', refresh);
  more.className = 'more';
  sort(columns.filter(column => column.title === sortBy)[0]);
  return html('div', 'sheet', note && html('p', 'quiet', note), html('section', 'panel',
    html('div', 'controls', search, ...selects, count),
    html('div', 'scroll', html('table', '', html('thead', '', html('tr', '', ...headers)), body)), more));
}

/**
 * @template T
 * @param {(row: T) => Func} functionOf
 * @returns {Filter<T>}
 */
function moduleFilter(functionOf) {
  /** @type {Filter<T>} */
  const filter = {label: 'module', choices: [['All modules', () => true]]};
  for (const module of modules) filter.choices.push([module.name, row => functionOf(row).module === module]);
  return filter;
}

/** @type {Column<{input?: Input}>} */
const firstInputColumn = {
  title: `First ${inputNoun}`, style: 'wide', cell: row => inputName(row.input),
  key: row => row.input ? row.input.index : Infinity,
};

/**
 * An address anywhere in a function finds it.
 * @param {Func} func
 * @param {string} word
 */
function matchesFunction(func, word) {
  if (func.name.toLowerCase().includes(word)) return true;
  if (!/^(0x)?[\da-f]+$/.test(word)) return false;
  return BigInt.asUintN(64, BigInt(word.replace(/^(0x)?/, '0x')) - func.address) < func.size;
}

function functionsView() {
  /** @type {Column<Func>[]} */
  const columns = [
    {title: 'Function', style: 'wide', cell: func => codeLink(func), key: func => func.name.toLowerCase()},
    {title: 'Module', style: 'quiet', cell: func => func.module.name, key: func => func.module.name},
    {title: 'Address', style: 'mono quiet', cell: func => hex(func.address), key: func => func.address},
    {title: 'Blocks', style: 'number', cell: func => percentCell(func.blocks), key: func => ratio(func.blocks),
      descending: true},
    {title: 'Ran', style: 'number', cell: func => grouped(func.blocks.covered),
      key: func => func.blocks.covered, descending: true},
    {title: 'Missed', style: 'number', cell: func => grouped(func.blocks.total - func.blocks.covered),
      key: func => func.blocks.total - func.blocks.covered, descending: true},
    {title: 'Branch directions', style: 'number', cell: func => shareCell(func.directions),
      key: func => ratio(func.directions), descending: true},
    {title: 'Hits', style: 'number', cell: func => grouped(func.hits), key: func => func.hits, descending: true},
    firstInputColumn,
  ];
  /** @type {Filter<Func>} */
  const state = {label: 'state', choices: [
    ['Any coverage', () => true],
    ['Ran', func => func.blocks.covered > 0],
    ['Partly covered', func => func.blocks.covered > 0 && ratio(func.blocks) < 1],
    ['Fully covered', func => ratio(func.blocks) === 1],
    ['Never ran', func => !func.blocks.covered],
  ]};
  if (report.baseline) {
    columns.splice(6, 0, {title: 'Change', style: 'number', cell: changeCell,
      key: func => func.gained + func.lost, descending: true});
    state.choices.push(['Gained blocks', func => func.gained > 0], ['Lost blocks', func => func.lost > 0]);
  }
  return tableView({
    rows: modules.flatMap(module => module.functions), columns,
    sortBy: report.baseline ? 'Change' : 'Ran', filters: [moduleFilter(func => func), state],
    hint: 'Search by name or address', matches: matchesFunction,
  });
}

/** @type {Column<Branch>[]} */
const frontierColumns = [
  {title: 'Unreached', style: 'number', key: branch => branch.behind, descending: true,
    cell: branch => html('b', '', grouped(branch.behind) + (branch.atLeast ? '+' : ''))},
  {title: 'Function', style: 'wide', cell: branch => codeLink(branch.func, branch.address),
    key: branch => branch.func.name.toLowerCase()},
  {title: 'Condition', style: 'wide', key: branch => branch.condition,
    cell: branch => html('code', {title: branch.condition}, branch.condition)},
  {title: 'Branch', key: branch => branch.verdict, cell: branch => html('span', 'badge half', branch.verdict)},
];

function frontierView() {
  /** @param {Branch} branch */
  const place = branch => branch.source || `${branch.func.module.name} ${hex(branch.address)}`;
  return tableView({
    rows: frontier, sortBy: 'Unreached', filters: [moduleFilter(branch => branch.func)],
    columns: [
      ...frontierColumns,
      {title: 'Place', style: 'mono quiet', cell: place, key: place},
      {title: 'Hits', style: 'number', cell: branch => grouped(branch.hits), key: branch => branch.hits,
        descending: true},
      firstInputColumn,
    ],
    note: 'Branches that ran but never went some way, with the number of unreached blocks that lie that way.',
    hint: 'Search by function, place or condition',
    matches: (branch, word) =>
      `${branch.func.name} ${place(branch)} ${hex(branch.address)} ${branch.condition}`.toLowerCase().includes(word),
  });
}

function inputsView() {
  /** @type {Filter<Input>} */
  const outcomes = {label: 'outcome', choices: [['Any outcome', () => true]]};
  for (const outcome of new Set(report.notable_inputs.map(input => input.outcome)))
    outcomes.choices.push([outcome, input => input.outcome === outcome]);
  return tableView({
    rows: report.notable_inputs, sortBy: 'Order', filters: [outcomes],
    columns: [
      {title: 'Order', style: 'number', cell: input => grouped(input.index + 1), key: input => input.index},
      {title: 'Path', style: 'mono', cell: input => input.path, key: input => input.path},
      {title: 'New blocks', style: 'number', cell: input => grouped(input.new_blocks),
        key: input => input.new_blocks, descending: true},
      {title: 'Outcome', key: input => input.outcome, cell: input => html('span', '',
        html('span', input.outcome === 'exited' ? 'quiet' : 'badge missed', input.outcome), ' ',
        input.incomplete && html('span', 'badge half', 'trace has gaps'))},
    ],
    note: `Of ${counted(report.inputs.total, inputNoun)}, those that reached a block first or did not end well.`,
    hint: 'Search by path', matches: (input, word) => input.path.toLowerCase().includes(word),
  });
}
