// Lays a control-flow graph out in layers. An edge that spans layers runs through a lane in each,
// which edges to one node share, so that even a large `switch` stays narrow.

/**
 * @typedef {{layer: number, x: number, width: number, above: Spot[], below: Spot[],
 *   lanes: Map<number, Spot>}} Spot A node or a lane; `x` is its middle.
 * @typedef {{from: number, to: number, upward?: boolean, spots?: Spot[]}} Edge
 */

const NODE_WIDTH = 168, LANE_WIDTH = 2, SPOT_GAP = 14, SWEEPS = 4;

/**
 * Marks the edges that close loops, and returns the nodes in an order that all others follow.
 * @param {Edge[][]} leaving
 */
function breakLoops(leaving) {
  const followed = leaving.map(() => -1), finished = leaving.map(() => false), order = [];
  for (let root = 0; root < leaving.length; root++) {
    const path = followed[root] < 0 ? [root] : [];
    while (path.length) {
      const node = path[path.length - 1], edge = leaving[node][++followed[node]];
      if (!edge) {
        finished[node] = true;
        order.push(node);
        path.pop();
      } else if (followed[edge.to] < 0) {
        path.push(edge.to);
      } else {
        edge.upward = !finished[edge.to];
      }
    }
  }
  return order.reverse();
}

/**
 * @param {number} layer
 * @param {number} width
 * @returns {Spot}
 */
function newSpot(layer, width) {
  return {layer, x: 0, width, above: [], below: [], lanes: new Map()};
}

/**
 * Gives an edge its spots, from its source to its target. One that goes upward has lanes beside
 * both of its ends too, so that it leaves from the bottom and arrives at the top like any other.
 * @param {Edge} edge
 * @param {Spot[]} nodes
 * @param {Spot[][]} layers
 */
function route(edge, nodes, layers) {
  const source = nodes[edge.from], target = nodes[edge.to], step = edge.upward ? -1 : 1;
  const spots = edge.spots = [source];
  const first = edge.upward ? source.layer : source.layer + 1, end = edge.upward ? target.layer - 1 : target.layer;
  for (let layer = first; layer !== end; layer += step) {
    let lane = target.lanes.get(layer);
    if (!lane) {
      target.lanes.set(layer, lane = newSpot(layer, LANE_WIDTH));
      layers[layer].push(lane);
    }
    spots.push(lane);
  }
  spots.push(target);
  const chain = edge.upward ? [target, ...spots.slice(2, -2).reverse(), source] : spots;
  for (let i = 1; i < chain.length; i++) link(chain[i - 1], chain[i]);
  if (edge.upward && spots.length > 3) {
    spots[1].above.push(spots[2]);
    spots[spots.length - 2].below.push(spots[spots.length - 3]);
  }
  if (edge.upward) {
    spots[1].below.push(source);
    spots[spots.length - 2].above.push(target);
  }
}

/**
 * @param {Spot} upper
 * @param {Spot} lower
 */
function link(upper, lower) {
  if (upper === lower || upper.below.includes(lower)) return;
  upper.below.push(lower);
  lower.above.push(upper);
}

/**
 * Sorts a layer by where its spots' neighbours are, and moves each as near to there as the others
 * allow: spots that would overlap are pooled, and move as one.
 * @param {Spot[]} layer
 * @param {'above' | 'below'} side
 */
function placeLayer(layer, side) {
  const wishes = layer.map(spot => {
    const others = spot[side];
    return {spot, x: others.length ? others.reduce((sum, other) => sum + other.x, 0) / others.length : spot.x};
  }).sort((a, b) => a.x - b.x);
  /** @type {{sum: number, weight: number, count: number}[]} */
  const pools = [];
  let edge = 0, next = 0;
  wishes.forEach(({spot, x}, i) => {
    layer[i] = spot;
    spot.x = edge + spot.width / 2;
    edge += spot.width + SPOT_GAP;
    const weight = spot.width === LANE_WIDTH ? 3 : 1; // long edges look best straight
    const pool = {sum: weight * (x - spot.x), weight, count: 1};
    for (let last; (last = pools[pools.length - 1]) && last.sum / last.weight > pool.sum / pool.weight; pools.pop()) {
      pool.sum += last.sum;
      pool.weight += last.weight;
      pool.count += last.count;
    }
    pools.push(pool);
  });
  for (const {sum, weight, count} of pools)
    for (let i = 0; i < count; i++) layer[next++].x += sum / weight;
}

/**
 * Returns a spot for each node, and completes the edges.
 * @param {number} count of nodes; the first is the entry
 * @param {Edge[]} edges
 */
function layOut(count, edges) {
  const nodes = Array.from({length: count}, () => newSpot(0, NODE_WIDTH));
  const leaving = nodes.map(() => /** @type {Edge[]} */ ([]));
  for (const edge of edges) leaving[edge.from].push(edge);
  for (const node of breakLoops(leaving)) {
    for (const {to, upward} of leaving[node])
      if (!upward) nodes[to].layer = Math.max(nodes[to].layer, nodes[node].layer + 1);
  }
  /** @type {Spot[][]} */
  const layers = [];
  for (const node of nodes) (layers[node.layer] = layers[node.layer] || []).push(node);
  for (const edge of edges) route(edge, nodes, layers);
  for (let sweep = 0; sweep <= 2 * SWEEPS; sweep++) {
    if (sweep % 2) for (const layer of [...layers].reverse()) placeLayer(layer, 'below');
    else for (const layer of layers) placeLayer(layer, 'above');
  }
  return nodes;
}
