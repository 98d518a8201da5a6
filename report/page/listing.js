// A block as rows of text: its label, its instructions with their counts, and its ways out.

/**
 * The target of the direct branch that ends a block, whose text then has no operand.
 * @param {Block} block
 */
function directTarget(block) {
  const way = block.ways.find(({kind}) => kind === 'taken' || kind === 'call');
  const {text} = block.instructions[block.instructions.length - 1];
  return way && (way.kind === 'taken' || text.endsWith('call')) ? way : undefined;
}

/**
 * @param {Func} func
 * @param {Way} way out of one of its blocks
 */
function wayName(func, way) {
  return way.func === func && way.kind !== 'call' ? hex(way.address) : targetName(way);
}

/**
 * A call of a stub leads on to the function that the stub is for.
 * @param {Func} func
 * @param {Way} way
 */
function wayLink(func, way) {
  const {stubFor, address} = way.func;
  const target = stubFor && way.func !== func && way.address === address ? linkTarget(stubFor) : way;
  return html('span', '', codeLink(target, wayName(func, way)),
    target.func.module !== func.module && html('span', 'quiet', ` in ${target.func.module.name}`));
}

/**
 * @param {Instruction} instruction
 * @param {Child} target
 * @param {HTMLElement[]} marks of the bugs that show here
 */
function instructionRow({address, text, hits}, target, marks = []) {
  const [, mnemonic, operands, comment] = /^(\S*) ?(.*?)( ; .*)?$/su.exec(text) || [];
  const style = `instruction${hits ? '' : ' unrun'}${marks.length ? ' faulting' : ''}`;
  return html('div', {class: style, 'data-address': hex(address)},
    html('span', 'hits', grouped(hits)), html('span', 'quiet', address.toString(16)),
    html('span', 'text', html('span', 'mnemonic', `${mnemonic.padEnd(6)} `), operands,
      target && operands && ' ', target, comment && html('span', 'quiet', comment)), ...marks);
}

/** @param {string} cases values, or where those are unknown the numbers of a table's entries */
function casesText(cases) {
  return cases.startsWith('entry') ? cases : `case ${cases}`;
}

/**
 * A way into another module has no count where the loader stood between the two.
 * @param {Func} func
 * @param {Block} block
 * @param {Way} way
 */
function wayRow(func, block, way) {
  const name = {taken: 'taken', next: 'not taken'}[way.kind] || (way.kind.startsWith('call') ? 'calls' : 'jumps to');
  const tone = way.hits ? 'count' : block.hits ? 'badge missed' : 'quiet';
  return html('div', 'way', html('span', 'quiet', `↳ ${name.padEnd(9)}`), html('span', 'text', wayLink(func, way), ' ',
    (way.hits > 0 || !way.kind.endsWith('out')) && html('span', tone, way.hits ? `×${grouped(way.hits)}` : 'never'),
    way.cases && ` ${casesText(way.cases)}`));
}

/**
 * @param {Func} func
 * @param {Block} block
 * @param {string | undefined} cases that lead to it
 * @param {Map<bigint, HTMLElement[]>} marks
 */
function blockElement(func, block, cases, marks) {
  const target = directTarget(block), last = block.instructions.length - 1;
  const choices = block.decides ? [block.ways[1], block.ways[0], ...block.ways.slice(2)].filter(() => block.hits)
    : block.ways.filter(way => way.kind.endsWith('out') || (!target && way.kind !== 'next'));
  const label = html('div', 'label', html('b', '', hex(block.address)),
    cases && html('span', 'text', casesText(cases)),
    block.source && html('span', 'quiet source', block.source),
    block.change && html('b', block.change, block.change === 'gained' ? '+ gained' : '− lost'),
    html('span', 'input quiet text', block.input ? 'first reached by ' : 'never ran',
      block.input && inputLink(block.input), block.input && copyButton(block.input)));
  const rows = [label,
    ...block.instructions.map((it, i) =>
      instructionRow(it, i === last && target && wayLink(func, target), marks.get(it.address))),
    ...choices.map(way => wayRow(func, block, way))];
  return fill(html('div', {class: `block ${block.state}`, tabindex: -1, style: `--rows: ${rows.length}`}), {}, rows);
}
