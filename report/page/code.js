// One function: its listing beside its graph, with one block selected in both.

/**
 * A kind of block to step through, in this function and then in the others that `continuesIn` picks.
 * @typedef {{key: string, name: string, wants: (block: Block) => boolean,
 *   continuesIn?: (func: Func) => boolean}} Tour
 */

/**
 * @param {Input | undefined} input
 * @returns {Tour[]}
 */
function toursFor(input) {
  /** @type {Tour[]} */
  const tours = [{key: 'h', name: 'half-covered', wants: block => block.state === 'half'}];
  for (const name of /** @type {('gained' | 'lost')[]} */ (['gained', 'lost'])) {
    if (report.totals[name])
      tours.push({key: name[0], name, wants: block => block.change === name, continuesIn: func => func[name] > 0});
  }
  if (input) {
    const reached = new Set(input.finds.map(find => find.func));
    tours.push({key: 'i', name: `of ${shortInputName(input)}`, wants: block => block.input === input,
      continuesIn: func => reached.has(func)});
  }
  return tours;
}

/**
 * The next function of a tour, which may be `func` again.
 * @param {Tour} tour
 * @param {Func} func
 */
function nextFunction({continuesIn}, func) {
  const all = continuesIn ? modules.flatMap(module => module.functions.filter(continuesIn)) : [];
  return all.find(other => (other.module.index - func.module.index || other.index - func.index) > 0) || all[0] || func;
}

/**
 * @param {Func} func
 * @param {...Child} actions
 */
function functionHeading(func, ...actions) {
  return html('div', 'heading', html('h1', {tabindex: -1}, func.name),
    html('span', 'quiet', `${func.module.name} ${hex(func.address)} · ${counted(func.hits, 'hit')} · ` +
      `${fraction(func.directions)} branch directions`),
    changeCell(func), html('span', 'end', shareCell(func.blocks, ' blocks')), ...actions);
}

/** @param {Func} func */
function leftOutView(func) {
  const notice = html('p', 'panel notice', 'This function never ran, and no function that ran calls it directly. ' +
    `${func.module.name} is so large that the page leaves out the code of such functions. The JSON has their blocks.`);
  return {title: func.name, element: html('div', 'code-view', functionHeading(func), notice)};
}

/**
 * Rows have their true height only once they are near the view, so a position is a block and an offset.
 * @param {HTMLElement} listing
 * @param {HTMLElement[]} elements
 */
function listingScroller(listing, elements) {
  return {
    position() {
      const top = lastNotPast(elements, element => element.offsetTop > listing.scrollTop);
      return {block: elements.indexOf(top), offset: listing.scrollTop - top.offsetTop};
    },
    /** @param {Position} position */
    restore({block = 0, offset = 0}) {
      if (elements[block]) listing.scrollTop = elements[block].offsetTop + offset;
    },
    /** @param {Element} row */
    reveal(row) {
      const box = row.getBoundingClientRect(), {top, height} = listing.getBoundingClientRect();
      if (box.top < top + 2 * box.height || box.bottom > top + height * 0.8)
        listing.scrollTop += box.top - top - height / 3;
    },
  };
}

/**
 * @param {Func} func
 * @param {Input | undefined} input whose blocks are marked
 * @returns {Promise<View>}
 */
async function codeView(func, input) {
  const blocks = await blocksOf(func);
  if (!blocks.length) return leftOutView(func);
  const graph = graphPane(func, blocks, index => move(blocks[index].address));
  const cases = new Map(blocks.flatMap(block => block.ways).filter(way => way.cases).map(it => [it.address, it.cases]));
  const marks = bugMarks(func);
  const elements = blocks.map(block => blockElement(func, block, cases.get(block.address), marks));
  const listing = fill(html('section', {class: 'panel listing', 'aria-label': 'Disassembly'}), {}, elements);
  const scroller = listingScroller(listing, elements), tours = toursFor(input);
  let selected = 0, current = func.address;

  /**
   * Returns the row of the instruction that holds the address.
   * @param {bigint} address
   */
  function select(address, takesFocus = true) {
    const block = lastNotPast(blocks, other => other.address > address);
    const instruction = lastNotPast(block.instructions, other => other.address > address);
    elements[selected].classList.remove('selected');
    elements[selected].querySelector('.current')?.classList.remove('current');
    [selected, current] = [blocks.indexOf(block), address];
    const row = elements[selected].children[1 + block.instructions.indexOf(instruction)];
    elements[selected].classList.add('selected');
    row.classList.add('current');
    if (takesFocus) elements[selected].focus({preventScroll: true});
    graph.select(selected);
    return row;
  }

  const record = () => recordPlace(codeHash({func, address: current}, input));

  /** @param {bigint} address */
  function move(address, {takesFocus = true, records = true} = {}) {
    scroller.reveal(select(address, takesFocus));
    if (records) record();
  }

  /** @param {Tour} tour */
  async function advance(tour) {
    const later = blocks.slice(selected + 1).find(tour.wants), next = later ? func : nextFunction(tour, func);
    const block = later || (next === func ? blocks : await blocksOf(next)).find(tour.wants);
    if (block && next === func) move(block.address);
    else if (block) goTo(codeHash({func: next, address: block.address}, input));
  }

  /** @param {KeyboardEvent} event */
  function press({key, repeat, ctrlKey, altKey, metaKey}) {
    if (ctrlKey || altKey || metaKey) return;
    const neighbour = blocks[selected + ({j: 1, k: -1}[key] || NaN)], tour = tours.find(other => other.key === key);
    // Browsers limit how often the URL may change, so a held key records once it is let go.
    if (neighbour) move(neighbour.address, {takesFocus: !graph.hasFocus(), records: !repeat});
    else if (tour && !repeat) advance(tour);
    else if (key === 'w' && graph.hasFocus()) elements[selected].focus({preventScroll: true});
    else if (key === 'w') graph.focus();
  }

  const buttons = tours.map(tour => {
    const element = button(`Next ${tour.name}`, () => advance(tour), `Key: ${tour.key}`);
    element.disabled = !tour.continuesIn && !blocks.some(tour.wants);
    return element;
  });
  elements.forEach((element, i) => {
    element.classList.toggle('found', Boolean(input) && blocks[i].input === input);
    // This comes before a link is followed, so that going back returns to the link's row.
    element.addEventListener('click', ({target}) => {
      const clicked = /** @type {Element} */ (target), row = clicked.closest('.instruction, .way');
      const last = blocks[i].instructions[blocks[i].instructions.length - 1];
      select(row ? BigInt(row.getAttribute('data-address') || last.address) : blocks[i].address,
        !clicked.closest('button'));
      record();
    });
  });
  const keys = html('p', 'quiet keys', 'Keys: j, k next and previous block · ' +
    `${tours.map(tour => `${tour.key} next ${tour.key === 'i' ? 'of the input' : tour.name}`).join(' · ')} · ` +
    'w listing or graph · in the graph, arrows move, + and − zoom, 0 fits');
  const element = html('div', {class: 'code-view', tabindex: -1}, functionHeading(func, ...buttons),
    html('div', 'panes', listing, graph.element), keys);
  element.addEventListener('keydown', press);
  element.addEventListener('keyup', ({key}) => 'jk'.includes(key) && record());
  return {
    element, title: func.name,
    position: () => ({...scroller.position(), camera: graph.position()}),
    show(position) {
      const [, module, address] = currentPlace().path, row = select(targetNamed(module, address).address);
      if (position.block === undefined) scroller.reveal(row);
      else scroller.restore(position);
      if (position.camera) graph.restore(position.camera);
    },
  };
}
