// The chart of blocks covered against inputs run.

const CHART = {width: 620, height: 290, left: 60, right: 600, top: 12, bottom: 262};

/**
 * Round whole numbers from 0 to at least `most`.
 * @param {number} most
 */
function ticksTo(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 5)));
  const step = power * ([1, 2, 5].find(factor => 5 * power * factor >= most) || 10);
  return Array.from({length: Math.ceil(most / step) + 1}, (_, i) => i * step);
}

function growthChart() {
  const {width, height, left, right, top, bottom} = CHART, inputs = report.inputs.total;
  const blockTicks = ticksTo(report.totals.blocks.covered);
  /** @param {number} count */
  const x = count => left + (right - left) * count / inputs;
  /** @param {number} blocks */
  const y = blocks => bottom - (bottom - top) * blocks / blockTicks[blockTicks.length - 1];
  const chart = svg('svg', {class: 'growth', viewBox: `0 0 ${width} ${height}`, role: 'img',
    'aria-label': `Blocks covered after each ${inputNoun()}`});
  for (const tick of blockTicks) {
    chart.append(svg('path', {class: 'rule', d: `M${left} ${y(tick)}H${right}`}),
      svg('text', {x: left - 8, y: y(tick) + 4, 'text-anchor': 'end'}, abridged(tick)));
  }
  for (const tick of ticksTo(inputs).filter(count => count <= inputs))
    chart.append(svg('text', {x: x(tick), y: bottom + 20, 'text-anchor': 'middle'}, grouped(tick)));

  let covered = 0, curve = `M${left} ${bottom}`;
  const steps = report.notable_inputs.map(input => {
    covered += input.new_blocks;
    curve += `H${x(input.index)}L${x(input.index + 1)} ${y(covered)}`;
    return {input, covered, cx: x(input.index + 1), cy: y(covered)};
  });
  const marker = svg('circle', {class: 'marker', r: 4, cx: right, cy: y(covered)});
  chart.append(svg('path', {class: 'area', d: `${curve}H${right}V${bottom}Z`}),
    svg('path', {class: 'curve', d: `${curve}H${right}`}), marker);
  for (const {input, cx, cy} of steps) {
    if (input.outcome === 'crashed' || input.outcome === 'hung')
      chart.append(svg('circle', {class: 'fault', r: 3, cx, cy}));
  }

  /** @param {MouseEvent} event */
  function nearestStep(event) {
    const box = chart.getBoundingClientRect(), at = (event.clientX - box.left) * width / box.width;
    return steps.reduce((a, b) => Math.abs(b.cx - at) < Math.abs(a.cx - at) ? b : a);
  }

  chart.addEventListener('click', event => goTo(inputHash(nearestStep(event).input)));
  addTip(chart, event => {
    const step = nearestStep(event), {input} = step;
    fill(marker, {cx: step.cx, cy: step.cy}, []);
    return [shortInputName(input), `${inputNoun()} ${grouped(input.index + 1)}, ${input.outcome}: ` +
      `${counted(input.new_blocks, 'new block')}, ${grouped(step.covered)} so far`];
  });
  return chart;
}
