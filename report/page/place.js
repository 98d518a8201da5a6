// The user's place. The URL holds what is shown: #VIEW/ARGUMENT...?NAME=VALUE. How far that is
// scrolled belongs to an entry of the browser's history, as two entries can have one URL.

/**
 * @typedef {{scroll?: number, link?: string | null, block?: number, offset?: number, camera?: number[]}} Position
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {string} title
 * @property {(position: Position) => void} [show] called once the element is in the page
 * @property {() => Position} [position]
 */

/** A URL that names nothing in this report. */
class BadPlace extends Error {}

function currentPlace() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) || [];
  try {
    return {path: path.split('/').map(decodeURIComponent), query: new URLSearchParams(query)};
  } catch {
    throw new BadPlace('It has a stray % sign.');
  }
}

/**
 * @param {string[]} path
 * @param {Record<string, string>} [settings] empty ones are left out
 */
function hashOf(path, settings = {}) {
  const query = String(new URLSearchParams(Object.entries(settings).filter(([, value]) => value)));
  return `#${path.map(encodeURIComponent).join('/')}${query && '?'}${query}`;
}

/**
 * @param {URLSearchParams} query
 * @param {string[]} names
 */
function allowSettings(query, names) {
  for (const name of query.keys()) if (!names.includes(name)) throw new BadPlace(`This view has no setting “${name}”.`);
}

/**
 * Its name, which outlives the report, or else its number.
 * @param {Module} module
 */
function moduleKey(module) {
  return modules.find(other => other.name === module.name) === module ? module.name : String(module.index);
}

/**
 * @param {Target} target
 * @param {Input} [input] whose blocks to mark
 */
function codeHash({func, address}, input) {
  return hashOf(['code', moduleKey(func.module), hex(address)], {input: input ? String(input.index + 1) : ''});
}

/** @param {Input} input */
function inputHash(input) {
  return hashOf(['input', String(input.index + 1)]);
}

function targetNamed(name = '', text = '') {
  const module = modules.find(other => moduleKey(other) === name);
  if (!module) throw new BadPlace(`The report has no module “${name}”.`);
  if (!/^(0x)?[\da-f]+$/i.test(text)) throw new BadPlace(`“${text}” is not a hexadecimal address.`);
  const target = targetAt(module, addressOf(text));
  if (!holds(target.func, target.address)) throw new BadPlace(`No function of ${name} is at ${text}.`);
  return target;
}

function inputNamed(number = '') {
  const input = inputsByIndex.get(Number(number) - 1);
  if (!input) throw new BadPlace(`The report lists no ${inputNoun()} “${number}”.`);
  return input;
}

/**
 * For a view that has changed already.
 * @param {string} hash
 */
function recordPlace(hash) {
  history.replaceState(history.state, '', hash);
}

/** @param {string} hash */
function goTo(hash) {
  if (hash === location.hash) history.replaceState(null, '', hash);
  else history.pushState(null, '', hash);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** Names the history's current entry, also across a reload. */
function historyEntry() {
  if (!history.state) history.replaceState(String(Math.random()), '');
  return `ptedge ${history.state}`;
}

/**
 * A browser may refuse storage; the page then starts each view at its top.
 * @param {string} entry
 * @param {Position} [position] to keep
 * @returns {Position}
 */
function keptPosition(entry, position) {
  try {
    if (position) sessionStorage.setItem(entry, JSON.stringify(position));
    return JSON.parse(sessionStorage.getItem(entry) || '{}');
  } catch {
    return {};
  }
}
