// A table that is sorted, searched, filtered and shown a page at a time, all as the URL says.

/**
 * @typedef {{words: string[], modules?: Module[], address?: bigint}} Search
 */

/**
 * @template T
 * @typedef {{title: string, style?: string, cell: (row: T, search: Search) => Child,
 *   key: (row: T) => number | bigint | string, descending?: boolean}} Column
 */

/**
 * Each choice is its value in the URL, its label and its test.
 * @template T
 * @typedef {{name: string, any: string, choices: [string, string, (row: T) => boolean][]}} Filter
 */

const PAGE_ROWS = 200;

/**
 * Words, or a place as ptedge prints it: MODULE 0xADDRESS, also with + or : between them.
 * @param {string} text
 * @returns {Search}
 */
function parseSearch(text) {
  const lower = text.trim().toLowerCase(), words = lower.split(/\s+/).filter(Boolean);
  const [, name, address] = /^(?:\d+\+?\s+)?(.+?)[\s+:]+(0x[\da-f]+)/.exec(lower) || [];
  const named = modules.filter(module => name && module.name.toLowerCase().includes(name));
  return named.length ? {words, modules: named, address: BigInt(address)} : {words};
}

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T} row
 * @param {Search} search
 */
function tableRow(columns, row, search = {words: []}) {
  return html('tr', '', ...columns.map(({style = '', title, cell}) =>
    html('td', {class: style, 'data-title': title}, cell(row, search))));
}

/**
 * @template T
 * @param {Column<T>} column
 */
function sortName({title, descending}, isDescending = descending) {
  return `${isDescending ? '-' : ''}${title.toLowerCase().replace(/ /g, '-')}`;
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
 * @param {Filter<T>} filter
 * @param {string} value
 */
function filterSelect({name, any, choices}, value) {
  if (value && !choices.some(([other]) => other === value)) throw new BadPlace(`There is no ${name} “${value}”.`);
  const select = html('select', {name, 'aria-label': name}, html('option', {value: ''}, any),
    ...choices.map(([choice, label]) => html('option', {value: choice}, label)));
  select.value = value;
  return select;
}

/**
 * @template T
 * @param {{rows: T[], columns: Column<T>[], sortBy: string, filters: Filter<T>[], hint: string,
 *   matches: (row: T, search: Search) => boolean}} table
 */
function tablePanel({rows, columns, sortBy, filters, hint, matches}) {
  const {path, query} = currentPlace();
  allowSettings(query, ['search', 'sort', 'rows', ...filters.map(filter => filter.name)]);
  const field = html('input', {type: 'search', placeholder: hint, 'aria-label': hint});
  field.value = query.get('search') || '';
  const selects = filters.map(filter => filterSelect(filter, query.get(filter.name) || ''));
  const count = html('span', {class: 'quiet', role: 'status'}), body = html('tbody', '');
  const more = button('Show more', () => showRows(body.rows.length + PAGE_ROWS));
  const unhide = button('', () => {
    for (const select of selects) select.value = '';
    refresh();
    field.focus();
  });
  const headers = columns.map(column => html('th', column.style || '', button(column.title, () => {
    sort(sortName(column, order === sortName(column) ? !column.descending : column.descending));
    refresh();
  })));
  const usualOrder = sortName(columns.filter(column => column.title === sortBy)[0]);
  let order = '', ordered = rows, matching = rows, search = parseSearch('');

  /** @param {number} end */
  function showRows(end) {
    for (const row of matching.slice(body.rows.length, end)) body.append(tableRow(columns, row, search));
    more.hidden = body.rows.length === matching.length;
    recordPlace(hashOf(path, {
      search: field.value, ...Object.fromEntries(selects.map(select => [select.name, select.value])),
      sort: order === usualOrder ? '' : order, rows: end > PAGE_ROWS ? String(end) : '',
    }));
  }

  function refresh(end = PAGE_ROWS) {
    search = parseSearch(field.value);
    const found = search.words.length ? ordered.filter(row => matches(row, search)) : ordered;
    matching = found;
    selects.forEach((select, i) => {
      if (select.classList.toggle('active', select.selectedIndex > 0))
        matching = matching.filter(filters[i].choices[select.selectedIndex - 1][2]);
    });
    count.textContent = fraction({covered: matching.length, total: rows.length});
    unhide.textContent = `Show ${grouped(found.length - matching.length)} more that the filters hide`;
    unhide.hidden = found.length === matching.length;
    body.replaceChildren();
    showRows(end);
  }

  /** @param {string} name */
  function sort(name) {
    const descending = name.startsWith('-'), index = columns.findIndex(column => sortName(column, descending) === name);
    if (index < 0) throw new BadPlace(`There is no column “${name}” to sort by.`);
    for (const header of headers) header.removeAttribute('aria-sort');
    headers[index].setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    [order, ordered] = [name, sorted(rows, columns[index], descending)];
  }

  for (const control of [field, ...selects]) control.addEventListener('input', () => refresh());
  field.addEventListener('keydown', event => {
    if (event.key === 'Enter' && !event.isComposing) body.querySelector('a')?.click();
  });
  more.className = 'more';
  const shown = query.get('rows') || String(PAGE_ROWS);
  if (!/^[1-9]\d*$/.test(shown)) throw new BadPlace(`“${shown}” is not a number of rows.`);
  sort(query.get('sort') || usualOrder);
  refresh(Number(shown));
  return html('section', 'panel', html('div', 'controls', field, ...selects, count, unhide),
    html('div', 'scroll', html('table', '', html('thead', '', html('tr', '', ...headers)), body)), more);
}
