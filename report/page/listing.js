// One function: its disassembly with counts, beside its graph.

/**
 * Where a way out of a block of `func` leads.
 * @param {Func} func
 * @param {Way} way
 */
function destination(func, way) {
  const owner = functionOfBlock(func.module, way.block), index = way.block - owner.firstBlock;
  const address = index ? blocksOf(owner)[index].address : owner.address;
  const text = owner === func && way.kind !== 'call' ? hex(address)
    : index ? `${owner.name}+${hex(address - owner.address)}` : owner.name;
  return {owner, address, text};
}

/**
 * The target of the direct branch that ends a block, whose text then has no operand.
 * @param {Func} func
 * @param {Block} block
 */
function directTarget(func, block) {
  const way = block.ways.find(({kind}) => kind === 'taken' || kind === 'call');
  const {text} = block.instructions[block.instructions.length - 1];
  return way && (way.kind === 'taken' || text.endsWith('call')) ? destination(func, way) : undefined;
}

/** @param {{owner: Func, address: bigint, text: string}} place */
function destinationLink({owner, address, text}) {
  return codeLink(owner, address, text);
}

/**
 * @param {Instruction} instruction
 * @param {Child} target
 */
function instructionRow({address, text, hits}, target) {
  const [, mnemonic, operands, comment] = /^(\S*) ?(.*?)( ; .*)?$/su.exec(text) || [];
  return html('div', hits ? 'instruction' : 'instruction unrun',
    html('span', 'hits', grouped(hits)), html('span', 'quiet', address.toString(16)),
    html('span', {class: 'clip', title: text}, html('span', 'mnemonic', `${mnemonic.padEnd(6)} `), operands,
      target && operands && ' ', target, comment && html('span', 'quiet', comment)));
}

/**
 * @param {Func} func
 * @param {Block} block
 * @param {Way} way
 */
function wayRow(func, block, way) {
  const name = {taken: 'taken', next: 'not taken', case: 'jumps to', call: 'calls'}[way.kind] || '';
  const tone = way.hits ? 'gained' : block.hits ? 'badge missed' : 'quiet';
  return html('div', 'way', html('span', 'quiet', `↳ ${name.padEnd(9)}`), destinationLink(destination(func, way)),
    html('span', tone, way.hits ? `×${grouped(way.hits)}` : 'never'));
}

/**
 * @param {Func} func
 * @param {Block} block
 */
function blockElement(func, block) {
  const target = directTarget(func, block), last = block.instructions.length - 1;
  const choices = block.decides ? [...block.ways].reverse().filter(() => block.hits)
    : block.ways.filter(way => !target && way.kind !== 'next');
  const label = html('div', 'label', html('b', '', hex(block.address)),
    block.source && html('span', 'quiet', block.source),
    block.change && html('b', block.change, block.change === 'gained' ? '+ newly covered' : '− lost'),
    html('span', 'input quiet clip', ...block.input ? ['first reached by ', inputName(block.input)] : ['never ran']));
  const rows = [label,
    ...block.instructions.map((it, i) => instructionRow(it, i === last && target && destinationLink(target))),
    ...choices.map(way => wayRow(func, block, way))];
  return fill(html('div', `block ${block.state}`), {style: `--rows: ${rows.length}`}, rows);
}

/**
 * @param {Func} func
 * @param {Child} action
 */
function functionHeading(func, action) {
  return html('div', 'heading', html('h1', {class: 'clip', title: func.name}, func.name),
    html('span', 'quiet', `${func.module.name} ${hex(func.address)} · ${counted(func.hits, 'hit')} · ` +
      `${fraction(func.directions)} branch directions`),
    changeCell(func), html('span', 'end', 'Blocks'), shareCell(func.blocks), action);
}

/**
 * `show` selects the block around an address; call it once the element is in the page.
 * @param {Func} func
 */
function codeView(func) {
  const blocks = blocksOf(func), graph = graphPane(func);
  const elements = blocks.map(block => blockElement(func, block));
  const listing = fill(html('section', 'panel listing'), {}, elements);
  const halves = blocks.filter(block => block.state === 'half');
  let selected = 0;

  /** @param {number} index */
  function select(index) {
    elements[selected].classList.remove('selected');
    elements[selected = index].classList.add('selected');
    graph.select(index);
  }

  /** @param {bigint} address */
  function show(address) {
    select(blocks.indexOf(lastNotPast(blocks, block => block.address > address)));
    listing.scrollTop = elements[selected].offsetTop - listing.clientHeight / 4;
  }

  const next = button('Next half-covered block', () => {
    const block = halves.find(other => other.address > blocks[selected].address) || halves[0];
    location.replace(codeHash(func, block.address));
  });
  next.disabled = !halves.length;
  elements.forEach((element, i) => element.addEventListener('click', () => select(i)));
  const panes = html('div', 'panes', listing, graph.element);
  return {func, show, element: html('div', 'code-view', functionHeading(func, next), panes)};
}
