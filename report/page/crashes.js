// The bugs that the crashes and hangs come to: their list, the account of each, and their marks in the code.

/**
 * @typedef {{function: string | null, module: string | null, identity?: string, address: string | null,
 *   source: string | null, own: boolean, tail_call?: boolean, span?: number, repeats?: number}} Frame
 * @typedef {{id: string, kind: string, severity: string, reason: string, outcome: string, message: string | null,
 *   instruction: string | null, address: string | null, repeats_alone: boolean | null, outcome_alone: string | null,
 *   registers: Record<string, string>, frames: Frame[], allocated?: Frame[], freed?: Frame[], gdb: string | null,
 *   example: string, inputs: string[]}} Bug
 */

const INPUTS_OF_A_BUG = 100;

/**
 * None if the report does not have its code.
 * @param {Frame} frame
 */
function frameTarget({identity, address}) {
  const module = modules.find(other => other.identity === identity);
  const target = module && address ? targetAt(module, BigInt(address)) : undefined;
  return target?.func && holds(target.func, target.address) ? target : undefined;
}

/**
 * The innermost that the report has the code of, and if possible one in the target's own.
 * @param {Bug} bug
 */
function markedFrame({frames}) {
  const shown = frames.filter(frame => !frame.tail_call && frameTarget(frame));
  return shown.find(frame => frame.own) || shown[0];
}

/** @param {Bug} bug */
function bugHash(bug) {
  return hashOf(['bug', bug.id]);
}

/**
 * For each marked instruction of a function, a badge for each of its bugs.
 * @param {Func} func
 */
function bugMarks(func) {
  /** @type {Map<bigint, HTMLElement[]>} */
  const marks = new Map();
  for (const bug of report.buckets) {
    const frame = markedFrame(bug), target = frame && frameTarget(frame);
    if (target?.func !== func) continue;
    const where = frame !== bug.frames[0] ? 'in this call' : bug.kind === 'hang' ? 'in this loop' : 'here';
    marks.set(target.address, [...marks.get(target.address) || [],
      html('a', {href: bugHash(bug), class: 'badge bug'}, `${bug.kind} ${where}`)]);
  }
  return marks;
}

/** @param {Frame} frame */
function frameLink(frame) {
  const target = frameTarget(frame), name = frame.function || target?.func.name || '?';
  return target ? codeLink(target, name) : html('span', 'mono quiet', name);
}

/** @param {Bug} bug */
function severityBadge({severity}) {
  return html('span', `badge ${{high: 'missed', medium: 'half'}[severity] || 'plain'}`, severity);
}

function crashesView() {
  const bugs = report.buckets;
  /** @param {Bug} bug */
  const place = bug => markedFrame(bug) || bug.frames[0];
  /** @param {Bug} bug */
  const text = bug => [bug.id, bug.kind, bug.message, ...bug.frames.map(frame => frame.function)].join(' ');
  /** @type {Filter<Bug>} */
  const filter = {name: 'kind', any: 'Any kind',
    choices: [...new Set(bugs.map(bug => bug.kind))].map(kind => [kind, kind, bug => bug.kind === kind])};
  if (!bugs.length) return sheet('Crashes', html('p', 'panel notice', 'No input crashed or hung.'));
  return sheet('Crashes',
    html('p', 'quiet', `The inputs that crashed or hung come to ${counted(bugs.length, 'bug')}.`),
    tablePanel({
      rows: bugs, sortBy: 'Severity', filters: [filter],
      columns: [
        {title: 'Severity', cell: severityBadge, key: bug => -bugs.indexOf(bug), descending: true},
        {title: 'Kind', style: 'text name', cell: bug => html('a', {href: bugHash(bug)}, bug.kind),
          key: bug => bug.kind},
        {title: 'Function', style: 'text', cell: bug => place(bug) && frameLink(place(bug)),
          key: bug => place(bug)?.function || ''},
        {title: 'Fault', style: 'text', cell: bug => html('code', '', bug.message || bug.instruction),
          key: bug => bug.message || bug.instruction || ''},
        countColumn('Inputs', bug => bug.inputs.length),
        {title: 'Id', style: 'mono quiet', cell: bug => bug.id, key: bug => bug.id},
      ],
      hint: 'Search by kind, function or id',
      matches: (bug, {words}) => words.every(word => text(bug).toLowerCase().includes(word)),
    }));
}

/**
 * @param {string} title
 * @param {Frame[]} frames
 */
function stackPanel(title, frames = []) {
  const rows = frames.map(frame => html('li', '', frameLink(frame), html('span', 'quiet mono',
    frame.address && ` ${frame.module ? `${frame.module}+` : ''}${frame.address}`, frame.source && ` ${frame.source}`),
  html('span', 'quiet', frame.tail_call && ' by a tail call',
    frame.span ? ` ${counted(frame.span, 'frame')} from here, ${counted(frame.repeats || 0, 'time')}` : null)));
  return rows.length > 0 && panel(title, null, fill(html('ol', 'stack'), {}, rows));
}

/** @param {Bug} bug */
function bugFacts(bug) {
  const alone = bug.repeats_alone === null ? 'unknown' : `${bug.repeats_alone ? 'yes' : 'no'}: it ${bug.outcome_alone}`;
  const registers = Object.entries(bug.registers).map(([name, value]) =>
    html('span', '', html('span', 'quiet', `${name} `), value));
  /** @type {[string, Child][]} */
  const facts = [
    ['Severity', html('span', '', severityBadge(bug), ` ${bug.reason}`)], ['Outcome', bug.outcome],
    ['Message', bug.message], ['Instruction', bug.instruction && html('code', '', bug.instruction)],
    ['Address', bug.address && html('code', '', bug.address)], ['With no ptedge', alone],
    ['Debug', bug.gdb && html('code', 'path', bug.gdb)], ['Id', html('code', '', bug.id)],
    ['Registers', registers.length > 0 && html('span', 'registers mono', ...registers)],
  ];
  return html('dl', 'panel facts', ...facts.filter(([, value]) => value)
    .flatMap(([name, value]) => [html('dt', 'quiet', name), html('dd', 'text', value)]));
}

function bugView(id = '') {
  const bug = report.buckets.find(other => other.id === id);
  if (!bug) throw new BadPlace(`The report has no bug “${id}”.`);
  allowSettings(currentPlace().query, []);
  const paths = new Set(bug.inputs), inputs = report.notable_inputs.filter(input => paths.has(input.path));
  const rows = inputs.slice(0, INPUTS_OF_A_BUG).map(input => html('li', '', inputLink(input), ' ', copyButton(input)));
  const name = markedFrame(bug)?.function;
  return sheet(name ? `${bug.kind} in ${name}` : bug.kind, bugFacts(bug), stackPanel('Call stack', bug.frames),
    stackPanel('Allocated at', bug.allocated), stackPanel('Freed at', bug.freed),
    panel(counted(inputs.length, 'input'), inputs.length > rows.length && `the first ${rows.length}`,
      fill(html('ul', 'bug-inputs'), {}, rows)));
}

/** @param {Input} input */
function bugLinkOf(input) {
  const bug = report.buckets.find(other => other.inputs.includes(input.path));
  return bug && html('span', '', ' · ', html('a', {href: bugHash(bug)}, bug.kind));
}
