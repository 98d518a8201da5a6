// Shows the view that the URL names, as the user left it.

/** @type {{view: View, entry: string} | undefined} */
let shown;
/** @type {{view: Promise<View>, func: Func, input?: Input} | undefined} */
let lastCode;
let navigations = 0;

function tabTitles() {
  return {overview: 'Overview', functions: 'Functions', frontier: 'Frontier', inputs: inputsTitle(),
    ...report.source ? {crashes: 'Crashes'} : {}};
}

/**
 * A move within a function keeps its view.
 * @param {Func} func
 * @param {Input | undefined} input
 */
function codeViewOf(func, input) {
  if (!lastCode || lastCode.func !== func || lastCode.input !== input)
    lastCode = {func, input, view: codeView(func, input)};
  return lastCode.view;
}

/** @returns {View | Promise<View>} */
function requestedView() {
  const {path, query} = currentPlace(), [name, ...rest] = path;
  if (name === 'code' && rest.length <= 2) {
    allowSettings(query, ['input']);
    return codeViewOf(targetNamed(...rest).func, query.has('input') ? inputNamed(query.get('input') || '') : undefined);
  }
  if (name === 'input' && rest.length <= 1) return inputView(inputNamed(...rest));
  if (name === 'bug' && rest.length <= 1) return bugView(...rest);
  const make = new Map([['', overviewView], ['overview', overviewView], ['functions', functionsView],
    ['frontier', frontierView], ['inputs', inputsView], ['crashes', crashesView]]).get(path.join('/'));
  if (!make) throw new BadPlace(`There is no view “${path.join('/')}”.`);
  return make();
}

/** @param {unknown} fault */
function badPlaceView(fault) {
  if (!(fault instanceof BadPlace)) throw fault;
  return sheet('This URL is not in the report', html('p', {class: 'panel', role: 'alert'}, fault.message,
    ' The link may be damaged, or from another report. ', html('a', {href: '#overview'}, 'Go to the overview')));
}

function keepPosition() {
  if (!shown) return;
  const link = document.activeElement?.closest('td a')?.getAttribute('href');
  keptPosition(shown.entry, {scroll: scrollY, link, ...shown.view.position?.()});
}

async function navigate() {
  keepPosition();
  shown = undefined;
  const turn = ++navigations, main = fill(byId('view'), {'aria-busy': 'true'}, []), entry = historyEntry();
  /** @type {View} */
  const view = await (async () => requestedView())().catch(badPlaceView);
  if (turn !== navigations) return;
  byId('tip').hidden = true;
  byId('tabs').replaceChildren(...Object.entries(tabTitles()).map(([name, title]) => fill(
    html('a', {href: `#${name}`}, title), !view.show && title === view.title ? {'aria-current': 'page'} : {}, [])));
  if (!view.element.isConnected) main.replaceChildren(view.element);
  document.title = `${view.title} – coverage of ${report.title}`;

  const position = keptPosition(entry);
  const link = [...main.querySelectorAll('td a')].find(other => other.getAttribute('href') === position.link);
  /** @type {HTMLElement | null} */ (link || main.querySelector('h1'))?.focus({preventScroll: true});
  view.show?.(position);
  scrollTo(0, position.scroll || 0);
  shown = {view, entry};
  main.removeAttribute('aria-busy');
}

/**
 * The browser would do nothing for a link to the place that is shown already.
 * @param {MouseEvent} event
 */
function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest('a');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  goTo(link.hash);
}

loadReport().then(() => {
  history.scrollRestoration = 'manual';
  byId('title').textContent = byId('title').title = report.title;
  addEventListener('click', followLink);
  addEventListener('popstate', navigate);
  addEventListener('pagehide', keepPosition);
  return navigate();
}, () => {
  byId('view').replaceChildren(html('p', {class: 'notice', role: 'alert'},
    'The report cannot be read. Its file is cut short or damaged, or the browser is from before 2023.'));
  byId('view').removeAttribute('aria-busy');
});
