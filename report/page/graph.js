// A function's control-flow graph.

const NODE_HEIGHT = 38, LAYER_HEIGHT = 76, NODE_LETTERS = 23, ARROW = 6, MAX_GRAPH_BLOCKS = 5000;

/**
 * The path ends where it joins a lane that is drawn already: hundreds of edges can share one.
 * @param {Edge} edge
 * @param {Set<Spot>} drawnLanes
 */
function edgePath({spots = [], upward}, drawnLanes) {
  const source = spots[0], target = spots[spots.length - 1], bend = (LAYER_HEIGHT - NODE_HEIGHT) / 2;
  let x = source.x, y = source.layer * LAYER_HEIGHT + NODE_HEIGHT, path = `M${x} ${y}`;
  for (const [i, spot] of spots.slice(1).entries()) {
    const top = spot.layer * LAYER_HEIGHT, bottom = top + NODE_HEIGHT;
    const rising = upward && spot !== target, leaves = upward && i > 0 ? -bend : bend;
    const end = rising ? bottom : spot === target ? top - ARROW : top;
    path += `C${x} ${y + leaves} ${spot.x} ${end + (rising ? bend : -bend)} ${spot.x} ${end}`;
    if (spot === target || drawnLanes.has(spot)) break;
    drawnLanes.add(spot);
    [x, y] = [spot.x, rising ? top : bottom];
    path += `V${y}`;
  }
  return path;
}

/**
 * @param {Block} block
 * @param {Spot} spot
 */
function nodeElement(block, spot) {
  const where = `translate(${spot.x - NODE_WIDTH / 2} ${spot.layer * LAYER_HEIGHT})`;
  return svg('g', {class: `node ${block.state} ${block.change}`, transform: where},
    svg('rect', {width: NODE_WIDTH, height: NODE_HEIGHT, rx: 6}));
}

/**
 * @param {Func} func
 * @param {Block} block
 */
function nodeLabels(func, block) {
  const {text} = block.instructions[block.instructions.length - 1], target = directTarget(block);
  const last = target ? `${text} ${shortened(wayName(func, target), NODE_LETTERS - text.length - 1)}`
    : text.length > NODE_LETTERS ? `${text.slice(0, NODE_LETTERS - 1)}…` : text;
  return [svg('text', {x: 8, y: 15}, {gained: '+ ', lost: '− '}[block.change], hex(block.address)),
    block.hits > 0 && svg('text', {x: NODE_WIDTH - 8, y: 15, class: 'count'}, `×${abridged(block.hits)}`),
    svg('text', {x: 8, y: 30, class: 'last'}, last)];
}

/**
 * @param {Func} func
 * @param {Block[]} blocks
 */
function drawGraph(func, blocks) {
  const indexes = new Map(blocks.map((block, i) => [block.address, i]));
  /** @type {(Edge & {state: string})[]} */
  const edges = blocks.flatMap((block, from) => block.ways.filter(way => way.func === func && way.kind !== 'call')
    .map(way => (
      {from, to: indexes.get(way.address) || 0, state: way.hits ? 'ran' : block.hits ? 'missed' : 'unreached'})));
  const spots = layOut(blocks.length, edges), drawing = svg('g', {});
  for (const state of ['unreached', 'missed', 'ran']) {
    const drawnLanes = new Set();
    for (const edge of edges.filter(other => other.state === state)) {
      const {x, layer} = spots[edge.to];
      drawing.append(svg('path', {class: `edge ${state}`, d: edgePath(edge, drawnLanes)}),
        svg('path', {class: `arrow ${state}`, d: `M${x} ${layer * LAYER_HEIGHT}l-4-${ARROW + 1}h8z`}));
    }
  }
  const nodes = blocks.map((block, i) => drawing.appendChild(nodeElement(block, spots[i])));
  return {drawing, nodes, spots};
}

/** @param {Func} func */
function graphKey({gained, lost}) {
  /** @type {[string, string][]} */
  const entries = [['--ran', 'ran'], ['--level-1', 'half-covered'], ['--missed', 'never ran']];
  if (gained) entries.push(['--gained', 'gained']);
  if (lost) entries.push(['--lost', 'lost']);
  return html('div', 'graph-key', legend(entries));
}

/**
 * @param {Func} func
 * @param {Block[]} blocks
 * @param {(index: number) => void} chosen is told of a click on a node
 */
function graphPane(func, blocks, chosen) {
  const drawn = blocks.length <= MAX_GRAPH_BLOCKS, {drawing, nodes, spots} = drawGraph(func, drawn ? blocks : []);
  const frame = svg('svg', {class: 'graph', role: 'application', tabindex: 0, 'aria-label': 'Control-flow graph'},
    drawing);
  // The browser lays all text out again at each zoom, so only the nodes in view have any.
  const {zoom, fit, reveal, restore, position} = camera(frame, drawing, isLegible => nodes.forEach((node, i) => {
    if (!isLegible(spots[i])) while (node.children.length > 1) node.children[1].remove();
    else if (node.children.length === 1) fill(node, {}, nodeLabels(func, blocks[i]));
  }));
  nodes.forEach((node, i) => node.addEventListener('click', () => chosen(i)));
  const controls = html('div', 'zoom', button('+', () => zoom(ZOOM_STEP), 'Zoom in'),
    button('−', () => zoom(1 / ZOOM_STEP), 'Zoom out'), button('Fit', fit, 'Show the whole graph'));
  const element = drawn ? html('section', 'panel', frame, controls, graphKey(func))
    : html('section', 'panel', html('p', 'notice', `Graphs are drawn for up to ${grouped(MAX_GRAPH_BLOCKS)} blocks.`));
  let selected = -1;
  return {
    element, restore, position, focus: () => frame.focus(), hasFocus: () => document.activeElement === frame,
    /** @param {number} index */
    select(index) {
      if (!drawn) return;
      if (selected < 0) fit();
      else nodes[selected].classList.remove('selected');
      nodes[selected = index].classList.add('selected');
      reveal(spots[index]);
    },
  };
}
