// A module's map: a tile for each function, as large as it has blocks, coloured by how many ran.

/** @typedef {{func: Func, x: number, y: number, width: number, height: number}} Tile */

/** @type {[string, string][]} */
const LEVELS = [['--level-0', 'never ran'], ['--level-1', 'under a third'], ['--level-2', 'under two thirds'],
  ['--level-3', 'most'], ['--level-4', 'all blocks']];

/** @param {Share} blocks */
function levelOf(blocks) {
  return blocks.covered ? 1 + Math.floor(3 * ratio(blocks)) : 0;
}

/**
 * Fills a rectangle strip by strip, ending each strip where its tiles are nearest to square.
 * @param {Func[]} functions largest first
 * @param {number} x
 * @param {number} width
 * @param {number} height
 */
function squarify(functions, x, width, height) {
  const scale = width * height / functions.reduce((sum, func) => sum + func.blocks.total, 0);
  const areas = functions.map(func => func.blocks.total * scale);
  /** @type {Tile[]} */
  const tiles = [];
  for (let first = 0, y = 0; first < areas.length;) {
    const upright = width >= height, side = upright ? height : width;
    let end = first, area = 0;
    for (let worst = Infinity; end < areas.length; area += areas[end++]) {
      const square = ((area + areas[end]) / side) ** 2;
      const shape = Math.max(areas[first] / square, square / areas[end]);
      if (shape > worst) break;
      worst = shape;
    }
    const depth = area / side;
    for (let along = 0; first < end; along += areas[first++] / depth) {
      const func = functions[first], length = areas[first] / depth;
      tiles.push(upright ? {func, x, y: y + along, width: depth, height: length}
        : {func, x: x + along, y, width: length, height: depth});
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return tiles;
}

/**
 * Functions that ran are on the left, so the colour's width shows their share of the module.
 * @param {Module} module
 * @param {number} width
 * @param {number} height
 */
function tilesOf(module, width, height) {
  const bySize = [...module.functions].sort((a, b) => b.blocks.total - a.blocks.total);
  const ran = bySize.filter(func => func.blocks.covered);
  const split = width * ran.reduce((sum, func) => sum + func.blocks.total, 0) / module.totals.blocks.total;
  return squarify(ran, 0, split, height)
    .concat(squarify(bySize.filter(func => !func.blocks.covered), split, width - split, height));
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Tile[]} tiles
 */
function paintTiles(canvas, tiles) {
  const style = getComputedStyle(canvas), colours = LEVELS.map(([name]) => style.getPropertyValue(name));
  const inks = [style.getPropertyValue('--quiet'), '#1b2230', '#1b2230', '#10241e', '#fff'];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.getPropertyValue('--mono')}`;
  const letter = pen.measureText('m').width;
  for (const {func, x, y, width, height} of tiles) {
    const level = levelOf(func.blocks), gap = Math.min(1, width / 4, height / 4);
    const left = Math.round(x), top = Math.round(y), room = Math.floor((width - 8) / letter);
    pen.fillStyle = colours[level];
    pen.fillRect(left, top, Math.round(x + width) - left - gap, Math.round(y + height) - top - gap);
    if (height < 18 || room < Math.min(10, func.name.length)) continue;
    pen.fillStyle = inks[level];
    pen.fillText(shortened(func.name, room), left + 4, top + 13);
  }
}

/**
 * @param {Module} module
 * @param {number} height
 */
function treemap(module, height) {
  const canvas = html('canvas', {style: `height: ${height}px`, role: 'img',
    'aria-label': `Coverage of the functions of ${module.name}`});
  /** @type {Tile[]} */
  let tiles = [];
  const draw = () => {
    if (!canvas.clientWidth) return;
    tiles = tilesOf(module, canvas.clientWidth, height);
    paintTiles(canvas, tiles);
  };
  /** @param {MouseEvent} event */
  const tileAt = ({offsetX, offsetY}) => tiles.find(tile =>
    offsetX >= tile.x && offsetX < tile.x + tile.width && offsetY >= tile.y && offsetY < tile.y + tile.height);

  new ResizeObserver(draw).observe(canvas);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
  addTip(canvas, event => {
    const tile = tileAt(event);
    return tile && [tile.func.name, `${fraction(tile.func.blocks)} blocks, ${percent(tile.func.blocks)}`];
  });
  canvas.addEventListener('click', event => {
    const tile = tileAt(event);
    if (tile) goTo(codeHash({func: tile.func, address: tile.func.address}));
  });
  return canvas;
}
