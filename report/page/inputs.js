// The inputs: their names, their list, and what each one reached first.

function inputNoun() {
  return report.source ? 'input' : 'trace';
}

function inputsTitle() {
  return report.source ? 'Inputs' : 'Traces';
}

/** @type {number | undefined} */
let sharedFolderLength;

/**
 * Without the folders that all inputs share, and without the history in a name that AFL++ gave.
 * @param {Input} input
 */
function shortInputName({path}) {
  sharedFolderLength = sharedFolderLength ?? report.notable_inputs.reduce((shared, other) => {
    while (!other.path.startsWith(shared)) shared = shared.slice(0, -1);
    return shared;
  }, path).lastIndexOf('/') + 1;
  return path.slice(sharedFolderLength).replace(/(^|\/)(id:\d+),[^/]*?(,orig:[^/]*)?$/, '$1$2$3');
}

/** @param {Input} input */
function wholePath({path}) {
  return path.startsWith('/') || path === '-' || !report.folder ? path
    : `${report.folder.replace(/\/$/, '')}/${path.replace(/^\.\//, '')}`;
}

/** @param {Input} input */
function inputLink(input, text = shortInputName(input)) {
  return html('a', {href: inputHash(input), title: wholePath(input), class: 'mono'}, text);
}

/**
 * Where the browser keeps the clipboard from the page, this shows the path to select.
 * @param {Input} input
 */
function copyButton(input) {
  const element = button('Copy path', async () => {
    try {
      await navigator.clipboard.writeText(wholePath(input));
      element.textContent = 'Copied';
    } catch {
      goTo(inputHash(input));
    }
  }, wholePath(input));
  element.addEventListener('blur', () => { element.textContent = 'Copy path'; });
  return fill(element, {class: 'copy'}, []);
}

/** @param {Input} input */
function outcomeBadges({outcome, incomplete}) {
  return html('span', '', html('span', outcome === 'exited' ? 'quiet' : 'badge missed', outcome), ' ',
    incomplete && html('span', 'badge half', 'trace has gaps'));
}

/**
 * @param {Find} find
 * @param {Input} input
 */
function findLink(find, input) {
  return html('a', {href: codeHash(find, input), class: 'mono'}, find.func.name);
}

/** @param {Input} input */
function findsCell(input) {
  if (!input.finds.length) return null;
  const largest = input.finds.reduce((a, b) => b.count > a.count ? b : a), others = input.finds.length - 1;
  return html('span', '', findLink(largest, input),
    others > 0 && html('span', 'quiet', ` and ${grouped(others)} more`));
}

function inputsView() {
  const outcomes = [...new Set(report.notable_inputs.map(input => input.outcome))];
  /** @type {Filter<Input>} */
  const filter = {name: 'outcome', any: 'Any outcome',
    choices: outcomes.map(outcome => [outcome, outcome, input => input.outcome === outcome])};
  return sheet(inputsTitle(),
    html('p', 'quiet',
      `Of ${counted(report.inputs.total, inputNoun())}, those that reached a block first or did not end well.`),
    tablePanel({
      rows: report.notable_inputs, sortBy: 'Order', filters: [filter],
      columns: [
        {title: 'Order', style: 'number', cell: input => grouped(input.index + 1), key: input => input.index},
        {title: 'Path', style: 'text name', cell: input => inputLink(input, input.path), key: input => input.path},
        countColumn('New blocks', input => input.new_blocks),
        {title: 'Reached first', style: 'text', cell: findsCell, key: input => input.finds.length, descending: true},
        {title: 'Outcome', key: input => input.outcome, cell: outcomeBadges},
      ],
      hint: 'Search by path', matches: (input, {words}) => words.every(word => input.path.toLowerCase().includes(word)),
    }));
}

/** @param {Input} input */
function inputView(input) {
  const summary = html('section', 'panel',
    html('div', 'controls', html('code', 'path', wholePath(input)), copyButton(input)),
    html('p', '', outcomeBadges(input), html('span', 'quiet', ` · ${inputNoun()} ${grouped(input.index + 1)} of ` +
      `${grouped(report.inputs.total)} · the first to reach ${counted(input.new_blocks, 'block')}`), bugLinkOf(input)));
  return sheet(shortInputName(input), summary, input.finds.length > 0 && tablePanel({
    rows: input.finds, sortBy: 'New blocks', filters: moduleFilters((/** @type {Find} */ find) => find.func),
    columns: [
      {title: 'Function', style: 'text name', cell: find => findLink(find, input),
        key: find => find.func.name.toLowerCase()},
      ...moduleColumns((/** @type {Find} */ find) => find.func),
      {title: 'Address', style: 'mono quiet', cell: find => hex(find.address), key: find => find.address},
      countColumn('New blocks', find => find.count),
    ],
    hint: 'Search by name or address', matches: (find, search) => matchesFunction(find.func, search),
  }));
}
