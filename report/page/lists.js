// The lists of functions and of frontier branches.

/**
 * @template T
 * @param {(row: T) => Func} functionOf
 * @returns {Filter<T>[]} none if there is only one module
 */
function moduleFilters(functionOf) {
  return modules.length < 2 ? [] : [{name: 'module', any: 'All modules',
    choices: modules.map(module => [moduleKey(module), module.name, row => functionOf(row).module === module])}];
}

/**
 * @template T
 * @param {(row: T) => Func} functionOf
 * @returns {Column<T>[]} none if there is only one module
 */
function moduleColumns(functionOf) {
  /** @param {T} row */
  const name = row => functionOf(row).module.name;
  return modules.length < 2 ? [] : [{title: 'Module', style: 'quiet', cell: name, key: name}];
}

/**
 * @template T
 * @param {string} title
 * @param {(row: T) => number} key
 * @returns {Column<T>}
 */
function countColumn(title, key) {
  return {title, style: 'number', cell: row => grouped(key(row)), key, descending: true};
}

/** @returns {Column<{input?: Input}>} */
function firstInputColumn() {
  return {title: `First ${inputNoun()}`, style: 'text', cell: row => row.input && inputLink(row.input),
    key: row => row.input ? row.input.index : Infinity};
}

/**
 * The address in a function that a word stands for, if any.
 * @param {Func} func
 * @param {string} word
 */
function addressInFunction(func, word) {
  return /^(0x)?[\da-f]+$/.test(word) && holds(func, addressOf(word)) ? addressOf(word) : undefined;
}

/**
 * @param {Func} func
 * @param {Search} search
 */
function matchesFunction(func, {words, modules: named, address}) {
  if (named) return named.includes(func.module) && holds(func, /** @type {bigint} */ (address));
  return words.every(word => func.name.toLowerCase().includes(word) || addressInFunction(func, word) !== undefined);
}

/**
 * To the address that was searched for, or else to the entry.
 * @param {Func} func
 * @param {Search} search
 */
function foundLink(func, {words, address}) {
  const candidates = [address, ...words.map(word => addressInFunction(func, word)), func.address];
  const target = {func, address: /** @type {bigint} */ (candidates.find(it => it !== undefined))};
  return codeLink(target, targetName(target));
}

function functionsView() {
  /** @type {Column<Func>[]} */
  const columns = [
    {title: 'Function', style: 'text name', cell: foundLink, key: func => func.name.toLowerCase()},
    ...moduleColumns((/** @type {Func} */ func) => func),
    {title: 'Address', style: 'mono quiet', cell: func => hex(func.address), key: func => func.address},
    {title: 'Blocks', style: 'number', cell: func => percentCell(func.blocks), key: func => ratio(func.blocks),
      descending: true},
    countColumn('Ran', func => func.blocks.covered),
    countColumn('Missed', func => func.blocks.total - func.blocks.covered),
    {title: 'Directions', style: 'number', cell: func => func.directions.total > 0 && fraction(func.directions),
      key: func => ratio(func.directions), descending: true},
    countColumn('Hits', func => func.hits),
    firstInputColumn(),
  ];
  /** @type {Filter<Func>} */
  const coverage = {name: 'coverage', any: 'Any coverage', choices: [
    ['ran', 'Ran', func => func.blocks.covered > 0],
    ['partly', 'Partly covered', func => func.blocks.covered > 0 && ratio(func.blocks) < 1],
    ['fully', 'Fully covered', func => ratio(func.blocks) === 1],
    ['never', 'Never ran', func => !func.blocks.covered],
  ]};
  if (report.baseline) {
    columns.splice(-3, 0, {title: 'Change', style: 'number', cell: changeCell,
      key: func => func.gained + func.lost, descending: true});
    coverage.choices.push(['gained', 'Gained blocks', func => func.gained > 0],
      ['lost', 'Lost blocks', func => func.lost > 0]);
  }
  return sheet('Functions', tablePanel({
    rows: modules.flatMap(module => module.functions), columns, sortBy: report.baseline ? 'Change' : 'Ran',
    filters: [...moduleFilters((/** @type {Func} */ func) => func), coverage],
    hint: 'Search by name or address', matches: matchesFunction,
  }));
}

/** @type {Column<Branch>[]} */
const frontierColumns = [
  {title: 'Unreached', style: 'number', key: branch => branch.behind, descending: true,
    cell: branch => html('b', '', grouped(branch.behind) + (branch.atLeast ? '+' : ''))},
  {title: 'Function', style: 'text name', cell: branch => codeLink(branch, branch.func.name),
    key: branch => branch.func.name.toLowerCase()},
  {title: 'Condition', style: 'text', key: branch => branch.condition, cell: branch => html('span', '',
    html('code', '', branch.condition), ' ', html('span', 'badge half', branch.verdict))},
];

/** @type {Column<Branch>} */
const operandsColumn = {title: 'Operands', style: 'text', key: dependence, descending: true,
  cell: ({varies, seen, wanted}) => html('span', '',
    varies !== null && html('span', varies ? 'badge ran' : 'badge plain', varies ? 'varies' : 'never varied'),
    seen && html('span', '', html('span', 'quiet', ' saw '), html('code', '', seen)),
    wanted && html('span', '', html('span', 'quiet', ' wants '), html('code', '', wanted)))};

function frontierView() {
  const hasOperands = frontier.some(branch => branch.varies !== null || branch.seen);
  /** @type {Filter<Branch>} */
  const operands = {name: 'operands', any: 'Any operands', choices: [
    ['varies', 'Varies with the input', branch => branch.varies === true],
    ['unknown', 'Not known to vary', branch => branch.varies === null],
    ['constant', 'Never varied', branch => branch.varies === false],
  ]};
  /** @param {Branch} branch */
  const place = branch => `${branch.func.module.name} ${hex(branch.address)}`;
  /** @param {Branch} branch */
  const shownPlace = branch => branch.source || place(branch);
  /** @param {Branch} it */
  const text = it => [it.func.name, place(it), it.source, it.condition, it.verdict, it.seen, it.wanted]
    .join(' ').toLowerCase();
  return sheet('Frontier',
    html('p', 'quiet', 'Branches that ran but never went some way, with the unreached blocks that lie that way.',
      hasOperands && ' Those whose operands vary with the input come first.'),
    tablePanel({
      rows: frontier, sortBy: hasOperands ? 'Operands' : 'Unreached',
      filters: [...moduleFilters((/** @type {Branch} */ branch) => branch.func), ...hasOperands ? [operands] : []],
      columns: [...frontierColumns, ...hasOperands ? [operandsColumn] : [],
        {title: 'Place', style: 'mono quiet', cell: shownPlace, key: shownPlace},
        countColumn('Hits', branch => branch.hits), firstInputColumn()],
      hint: 'Search by function, place or condition',
      matches: (branch, {words, modules: named, address}) => named
        ? named.includes(branch.func.module) && branch.address === address
        : words.every(word => text(branch).includes(word)),
    }));
}
