// Lets the user move and zoom a drawing, by pointer and by keys.

const GRAPH_MARGIN = 40, KEY_DISTANCE = 60, LONGEST_CLICK = 4, ZOOM_STEP = 1.4, MOST_STRETCH = 5;
const LARGEST_SCALE = 3, SMALLEST_READABLE_SCALE = 0.7, SMALLEST_LABELLED_SCALE = 0.45;

/**
 * A press becomes a drag once it has moved a little. The frame then takes the pointer, and with it the click.
 * @param {SVGSVGElement} frame
 * @param {(right: number, down: number) => void} pan
 */
function onDrag(frame, pan) {
  /** @type {PointerEvent | undefined} */
  let last;
  frame.addEventListener('pointerdown', event => { last = event.isPrimary && !event.button ? event : undefined; });
  frame.addEventListener('pointermove', event => {
    if (!last || !event.buttons || event.pointerId !== last.pointerId) return;
    const right = event.clientX - last.clientX, down = event.clientY - last.clientY;
    if (!frame.hasPointerCapture(event.pointerId) && Math.hypot(right, down) <= LONGEST_CLICK) return;
    frame.setPointerCapture(event.pointerId);
    pan(right, down);
    last = event;
  });
  frame.addEventListener('pointerup', () => { last = undefined; });
}

/**
 * @param {SVGSVGElement} frame
 * @param {SVGGElement} drawing
 * @param {(isLegible: (spot: Spot) => boolean) => void} moved
 */
function camera(frame, drawing, moved) {
  let x = 0, y = 0, scale = 1, drawnWidth = 0;
  const size = () => frame.getBoundingClientRect();

  /**
   * Graphs are far taller than wide, so one that is seen from afar is stretched across the frame.
   * @param {number} upright the scale from top to bottom
   */
  function across(upright) {
    const filling = (size().width - GRAPH_MARGIN) / drawnWidth;
    return Math.max(upright, Math.min(filling, SMALLEST_LABELLED_SCALE, MOST_STRETCH * upright));
  }

  /** @param {number[]} position */
  function restore(position) {
    [x, y, scale] = position;
    const {width, height} = size(), isFar = frame.classList.toggle('far', scale < SMALLEST_LABELLED_SCALE);
    fill(drawing, {transform: `translate(${x} ${y}) scale(${across(scale)} ${scale})`}, []);
    moved(spot => !isFar && Math.abs(x + spot.x * scale - width / 2) < width / 2 + NODE_WIDTH * scale &&
      Math.abs(y + spot.layer * LAYER_HEIGHT * scale - height / 2) < height / 2 + NODE_HEIGHT * scale);
  }

  /** @type {(right: number, down: number) => void} */
  const pan = (right, down) => restore([x + right, y + down, scale]);

  /** @param {number} factor */
  function zoom(factor, aroundX = size().width / 2, aroundY = size().height / 2) {
    factor = Math.min(factor, LARGEST_SCALE / scale);
    const widening = across(scale * factor) / across(scale);
    restore([aroundX - (aroundX - x) * widening, aroundY - (aroundY - y) * factor, scale * factor]);
  }

  function fit() {
    const box = drawing.getBBox(), {width, height} = size();
    const fitting = Math.min(1, (width - GRAPH_MARGIN) / box.width, (height - 2 * GRAPH_MARGIN) / box.height);
    drawnWidth = box.width;
    restore([width / 2 - (box.x + box.width / 2) * across(fitting), GRAPH_MARGIN - box.y * fitting, fitting]);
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
    const readable = Math.max(scale, SMALLEST_READABLE_SCALE + 0.1);
    restore([width / 2 - spot.x * readable, Math.min(GRAPH_MARGIN, height / 3 - top * readable), readable]);
  }

  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowLeft: () => pan(KEY_DISTANCE, 0), ArrowRight: () => pan(-KEY_DISTANCE, 0),
    ArrowUp: () => pan(0, KEY_DISTANCE), ArrowDown: () => pan(0, -KEY_DISTANCE),
    '+': () => zoom(ZOOM_STEP), '=': () => zoom(ZOOM_STEP), '-': () => zoom(1 / ZOOM_STEP), 0: fit,
  };
  frame.addEventListener('keydown', event => {
    if (!actions[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  frame.addEventListener('wheel', event => {
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1 / 1.15 : 1.15, event.clientX - size().left, event.clientY - size().top);
  }, {passive: false});
  onDrag(frame, pan);
  new ResizeObserver(() => pan(0, 0)).observe(frame);
  return {zoom, fit, reveal, restore, position: () => [x, y, scale]};
}
