// A function's control-flow graph, to pan and zoom.

const NODE_HEIGHT = 38, LAYER_HEIGHT = 76, NODE_LETTERS = 23, MAX_GRAPH_BLOCKS = 5000;
const ARROW = 6, GRAPH_MARGIN = 40, SMALLEST_READABLE_SCALE = 0.7, SMALLEST_LABELLED_SCALE = 0.3;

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
  return svg('g', {class: `node ${block.state}`, transform: where},
    svg('rect', {width: NODE_WIDTH, height: NODE_HEIGHT, rx: 6}));
}

/**
 * @param {Func} func
 * @param {Block} block
 */
function nodeLabels(func, block) {
  const last = block.instructions[block.instructions.length - 1], target = directTarget(func, block);
  const text = target ? `${last.text} ${target.text}` : last.text;
  return [svg('text', {x: 8, y: 15}, hex(block.address)),
    block.hits > 0 && svg('text', {x: NODE_WIDTH - 8, y: 15, class: 'count'}, `×${abridged(block.hits)}`),
    svg('text', {x: 8, y: 30, class: 'last'},
      text.length > NODE_LETTERS ? `${text.slice(0, NODE_LETTERS - 1)}…` : text)];
}

/**
 * @param {Func} func
 * @param {Block[]} blocks
 */
function drawGraph(func, blocks) {
  /** @type {(Edge & {state: string})[]} */
  const edges = blocks.flatMap((block, from) => block.ways.filter(way => way.kind !== 'call').map(way => (
    {from, to: way.block - func.firstBlock, state: way.hits ? 'ran' : block.hits ? 'missed' : 'unreached'})))
    .filter(({to}) => to >= 0 && to < blocks.length);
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

/**
 * Lets the user drag and zoom a drawing.
 * @param {SVGSVGElement} frame
 * @param {SVGGElement} drawing
 * @param {(isLegible: (spot: Spot) => boolean) => void} moved
 */
function camera(frame, drawing, moved) {
  let x = 0, y = 0, scale = 1;
  const size = () => frame.getBoundingClientRect();

  function apply() {
    const {width, height} = size();
    fill(drawing, {transform: `translate(${x} ${y}) scale(${scale})`}, []);
    moved(spot => scale >= SMALLEST_LABELLED_SCALE &&
      Math.abs(x + spot.x * scale - width / 2) < width / 2 + NODE_WIDTH * scale &&
      Math.abs(y + spot.layer * LAYER_HEIGHT * scale - height / 2) < height / 2 + NODE_HEIGHT * scale);
  }

  /** @param {number} factor */
  function zoom(factor, aroundX = size().width / 2, aroundY = size().height / 2) {
    factor = Math.min(factor, 3 / scale);
    [x, y, scale] = [aroundX - (aroundX - x) * factor, aroundY - (aroundY - y) * factor, scale * factor];
    apply();
  }

  function fit() {
    const box = drawing.getBBox(), {width, height} = size();
    scale = Math.min(1, width / (box.width + 2 * GRAPH_MARGIN), height / (box.height + 2 * GRAPH_MARGIN));
    [x, y] = [width / 2 - (box.x + box.width / 2) * scale, (GRAPH_MARGIN - box.y) * scale];
    apply();
  }

  /**
   * Brings a node into view at a readable size, unless it is so already.
   * @param {Spot} spot
   */
  function reveal(spot) {
    const {width, height} = size(), top = spot.layer * LAYER_HEIGHT;
    const offX = Math.abs(x + spot.x * scale - width / 2) > (width - NODE_WIDTH * scale) / 2;
    const offY = y + top * scale < 0 || y + (top + NODE_HEIGHT) * scale > height;
    if (scale >= SMALLEST_READABLE_SCALE && !offX && !offY) return;
    scale = Math.max(scale, SMALLEST_READABLE_SCALE + 0.1);
    [x, y] = [width / 2 - spot.x * scale, Math.min(GRAPH_MARGIN, height / 3 - top * scale)];
    apply();
  }

  frame.addEventListener('wheel', event => {
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1 / 1.15 : 1.15, event.clientX - size().left, event.clientY - size().top);
  }, {passive: false});
  frame.addEventListener('pointermove', event => {
    if (!event.buttons) return;
    [x, y] = [x + event.movementX, y + event.movementY];
    apply();
  });
  return {zoom, fit, reveal};
}

/**
 * @param {Func} func
 * @returns {{element: HTMLElement, select: (index: number) => void}}
 */
function graphPane(func) {
  const blocks = blocksOf(func);
  if (blocks.length > MAX_GRAPH_BLOCKS) {
    const notice = html('p', 'notice', `Graphs are drawn for up to ${grouped(MAX_GRAPH_BLOCKS)} blocks.`);
    return {element: html('section', 'panel', notice), select: () => undefined};
  }
  const {drawing, nodes, spots} = drawGraph(func, blocks);
  const frame = svg('svg', {class: 'graph', role: 'img', 'aria-label': 'Control-flow graph'}, drawing);
  // The browser lays all text out again at each zoom, so only the nodes in view have any.
  const {zoom, fit, reveal} = camera(frame, drawing, isLegible => nodes.forEach((node, i) => {
    if (!isLegible(spots[i])) while (node.children.length > 1) node.children[1].remove();
    else if (node.children.length === 1) fill(node, {}, nodeLabels(func, blocks[i]));
  }));
  nodes.forEach((node, i) => node.addEventListener('click', () => location.replace(codeHash(func, blocks[i].address))));
  const element = html('section', 'panel', frame,
    html('div', 'zoom', button('+', () => zoom(1.4), 'Zoom in'), button('−', () => zoom(1 / 1.4), 'Zoom out'),
      button('Fit', fit, 'Show the whole graph')),
    html('div', 'graph-key', legend([['--ran', 'ran'], ['--level-1', 'ran, with a way never taken'],
      ['--missed', 'never ran']])));
  let selected = -1;
  return {element, select(index) {
    if (selected < 0) fit();
    else nodes[selected].classList.remove('selected');
    nodes[selected = index].classList.add('selected');
    reveal(spots[index]);
  }};
}
