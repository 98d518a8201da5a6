// Small parts that the views share. Names only ever become text nodes, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Record<string, string | number>} attributes a string is the class
 * @param {...Child} children
 */
function html(tag, attributes, ...children) {
  const all = typeof attributes !== 'string' ? attributes : attributes ? {class: attributes} : {};
  return fill(document.createElement(tag), /** @type {Record<string, string>} */ (all), children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

const {format: grouped} = new Intl.NumberFormat('en');
const {format: abridged} = new Intl.NumberFormat('en', {notation: 'compact'});

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {bigint} address */
function hex(address) {
  return `0x${address.toString(16)}`;
}

/** @param {string} digits hexadecimal, with or without 0x */
function addressOf(digits) {
  return BigInt(digits.replace(/^(0x)?/i, '0x'));
}

/** @param {Share} share */
function ratio(share) {
  return share.total ? share.covered / share.total : 0;
}

/**
 * Rounded down, so that 100% means all.
 * @param {Share} share
 */
function percent(share) {
  return share.total ? `${(Math.floor(1000 * share.covered / share.total) / 10).toFixed(1)}%` : '–';
}

/** @param {Share} share */
function fraction(share) {
  return `${grouped(share.covered)} of ${grouped(share.total)}`;
}

/** @param {Share} share */
function bar(share) {
  return html('span', 'bar', html('span', {style: `width: ${100 * ratio(share)}%`}));
}

/**
 * @param {Share} share
 * @param {Child} [before]
 */
function percentCell(share, before) {
  return html('span', 'share', before, bar(share), html('b', '', percent(share)));
}

/** @param {Share} share */
function shareCell(share, noun = '') {
  return percentCell(share, html('span', 'quiet', fraction(share) + noun));
}

/** @param {{gained?: number, lost?: number}} change */
function changeCell({gained, lost}) {
  if (!gained && !lost) return null;
  return html('span', '', gained ? html('span', 'gained', `+${grouped(gained)} `) : null,
    lost ? html('span', 'lost', `−${grouped(lost)}`) : null);
}

/** @param {Target} target */
function targetName({func, address}) {
  return address === func.address ? func.name : `${func.name}+${hex(address - func.address)}`;
}

/**
 * At most so many letters, from the end, where qualified names differ. Arguments go first.
 * @param {string} name
 * @param {number} letters
 */
function shortened(name, letters) {
  for (let before = ''; name.length > letters && name !== before;)
    [before, name] = [name, name.replace(/<[^<>]*>|\([^()*][^()]*\)|\(\)| const$/g, '')];
  return name.length > letters ? `…${name.slice(name.length - letters + 1)}` : name;
}

/**
 * @param {Target} target
 * @param {string} text
 */
function codeLink(target, text) {
  return html('a', {href: codeHash(target), class: 'mono'}, text);
}

/**
 * @param {string} title
 * @param {...Child} content
 * @returns {View}
 */
function sheet(title, ...content) {
  return {title, element: html('div', 'sheet', html('h1', {tabindex: -1}, title), ...content)};
}

/** @param {[string, string][]} entries each a colour's variable and its meaning */
function legend(entries) {
  return html('span', 'legend', ...entries.map(([colour, meaning]) =>
    html('span', '', html('i', {style: `background: var(${colour})`}), meaning)));
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function button(label, action, title = '') {
  const element = html('button', {type: 'button', title}, label);
  element.addEventListener('click', action);
  return element;
}

/**
 * Shows what `describe` says of the point under the mouse: a title and further lines.
 * @param {HTMLElement | SVGElement} element
 * @param {(event: MouseEvent) => string[] | undefined} describe
 */
function addTip(element, describe) {
  const tip = byId('tip');
  element.addEventListener('mouseleave', () => { tip.hidden = true; });
  element.addEventListener('mousemove', anyEvent => {
    const event = /** @type {MouseEvent} */ (anyEvent), lines = describe(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(html('b', 'mono', lines[0]), ...lines.slice(1).map(line => html('div', '', line)));
    tip.style.left = '0';
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
  });
}
