// Picks the view from the address: #NAME, #functions/MODULE or #code/MODULE/ADDRESS.

/** Views are kept, so that going back finds a search as it was left.
 * @type {{name: string, title: string, make: () => HTMLElement, element?: HTMLElement, scroll?: number}[]} */
const views = [
  {name: 'overview', title: 'Overview', make: overviewView},
  {name: 'functions', title: 'Functions', make: functionsView},
  {name: 'frontier', title: 'Frontier', make: frontierView},
  {name: 'inputs', title: report.source ? 'Inputs' : 'Traces', make: inputsView},
];

/** @type {typeof views[0] | undefined} */
let openView;
/** @type {ReturnType<typeof codeView> | undefined} */
let openCode;

/**
 * @param {Module} module
 * @param {bigint} address
 */
function showCode(module, address) {
  const func = lastNotPast(module.functions, other => other.address > address);
  if (!openCode || openCode.func !== func) {
    openCode = codeView(func);
    byId('view').replaceChildren(openCode.element);
  }
  openCode.show(address);
  document.title = `${func.name} – coverage`;
}

/**
 * @param {typeof views[0]} view
 * @param {Module | undefined} module
 */
function showView(view, module) {
  view.element = view.element || view.make();
  byId('view').replaceChildren(view.element);
  const filter = view.element.querySelector('select[name=module]');
  if (module && filter instanceof HTMLSelectElement) {
    filter.selectedIndex = module.index + 1;
    filter.dispatchEvent(new Event('input'));
  }
  scrollTo(0, view.scroll || 0);
  openCode = undefined;
  document.title = `Coverage of ${report.title}`;
}

function navigate() {
  const [name, number, address] = location.hash.slice(1).split('/'), module = modules[parseInt(number)];
  const isCode = name === 'code' && module && /^0x[0-9a-f]+$/i.test(address);
  if (openView) openView.scroll = scrollY;
  openView = isCode ? undefined : views.find(view => view.name === name) || views[0];
  byId('tip').hidden = true;
  byId('tabs').replaceChildren(...views.map(view =>
    fill(html('a', {href: `#${view.name}`}, view.title), view === openView ? {'aria-current': 'page'} : {}, [])));
  if (openView) showView(openView, module);
  else showCode(module, BigInt(address));
}

history.scrollRestoration = 'manual';
byId('title').textContent = byId('title').title = report.title;
addEventListener('hashchange', navigate);
navigate();
