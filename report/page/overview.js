// The first view: totals, growth, the top of the frontier, and each module's map.

const FRONTIER_PREVIEW = 7;

/**
 * @param {string} title
 * @param {Child} figure
 * @param {...Child} details
 */
function card(title, figure, ...details) {
  return html('section', 'panel card', html('div', 'quiet', title), html('div', 'figure', figure),
    html('div', 'quiet', ...details));
}

/**
 * @param {string} title
 * @param {Share} share
 */
function shareCard(title, share) {
  return card(title, percent(share), fraction(share), bar(share));
}

function inputsCard() {
  const {total, crashed, hung, skipped, incomplete} = report.inputs;
  const troubles = Object.entries({crashed, hung, skipped, 'with gaps': incomplete})
    .filter(([, count]) => count).map(([what, count]) => `${grouped(count)} ${what}`);
  return card(inputsTitle(), grouped(total),
    html('div', '', report.source ? `run on the ${report.source} source` : 'recorded earlier'),
    troubles.length > 0 && html('a', {href: report.buckets.length ? '#crashes' : '#inputs', class: 'trouble'},
      troubles.join(', '), report.buckets.length > 0 && `: ${counted(report.buckets.length, 'bug')}`));
}

/** @param {string} path */
function baselineCard(path) {
  return card('Blocks gained and lost', changeCell(report.totals) || 'none',
    html('div', 'text', `since ${path}`), html('a', {href: '#functions'}, 'By function'));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} content
 */
function panel(title, aside, ...content) {
  return html('section', 'panel', html('div', 'heading', html('h2', '', title), html('span', 'end', aside)),
    ...content);
}

function frontierPanel() {
  if (!frontier.length) return panel('Frontier', null, html('p', 'notice', 'Every branch that ran went every way.'));
  const headers = frontierColumns.map(column => html('th', column.style || '', column.title));
  const rows = frontier.slice(0, FRONTIER_PREVIEW).map(branch => tableRow(frontierColumns, branch));
  const table = html('table', '', html('thead', '', html('tr', '', ...headers)), html('tbody', '', ...rows));
  return panel('Frontier: branches in the way', html('a', {href: '#frontier'}, `All ${grouped(frontier.length)}`),
    html('div', 'scroll', table));
}

/** @param {Module} module */
function moduleMap(module) {
  const {functions, blocks, directions} = module.totals;
  const height = blocks.covered ? Math.min(260, Math.round(90 + Math.sqrt(blocks.total) / 2)) : 36;
  return html('div', 'module',
    html('div', 'heading',
      html('a', {href: hashOf(['functions'], {module: modules.length > 1 ? moduleKey(module) : ''}),
        title: module.path || 'code from no ELF file'},
      html('b', 'text', module.name)),
      html('span', 'quiet', `${fraction(functions)} functions · ${fraction(directions)} branch directions`),
      changeCell(module.totals), html('span', 'end', shareCell(blocks))),
    treemap(module, height),
    module.leftOut > 0 && html('p', 'quiet left-out', 'This module is so large that the page leaves out the code of ' +
      `${counted(module.leftOut, 'function')} that never ran, and that no function that ran calls directly.`));
}

function overviewView() {
  const {functions, blocks, directions} = report.totals, {crashed, hung} = report.inputs;
  allowSettings(currentPlace().query, []);
  return sheet('Overview',
    html('div', 'cards', shareCard('Blocks', blocks), shareCard('Functions', functions),
      shareCard('Branch directions', directions), inputsCard(), report.baseline && baselineCard(report.baseline)),
    html('div', 'pair',
      panel(`Blocks covered, ${inputNoun()} by ${inputNoun()}`,
        crashed + hung > 0 && legend([['--missed', 'crash or hang']]), growthChart()),
      frontierPanel()),
    panel('Modules', legend(LEVELS), ...modules.map(moduleMap)));
}
