// The report's data, as output/html.c writes it. The scripts here are joined into one module.

/**
 * @typedef {{covered: number, total: number}} Share
 * @typedef {{functions: Share, blocks: Share, directions: Share, gained?: number, lost?: number}} Totals
 * @typedef {{index: number, path: string, new_blocks: number, outcome: string,
 *   incomplete: boolean}} Input
 * @typedef {[string, number, string, number, number, number, number, number, number, number, number]} FunctionRow
 * @typedef {[number, string, string, string | null, string, number, boolean, number, number]} FrontierRow
 * @typedef {[number, number, number, number, number, number[], number[]]} BlockRow
 * @typedef {{name: string, path: string | null, totals: Totals, functions: FunctionRow[],
 *   frontier: FrontierRow[]}} StoredModule
 * @typedef {{title: string, source: string | null, baseline: string | null, totals: Totals,
 *   inputs: {total: number, crashed: number, hung: number, skipped: number, incomplete: number},
 *   notable_inputs: Input[], modules: StoredModule[]}} Report
 *
 * @typedef {{index: number, name: string, path: string | null, totals: Totals, functions: Func[],
 *   code?: string[]}} Module
 * @typedef {{module: Module, index: number, address: bigint, size: number, name: string, firstBlock: number,
 *   blocks: Share, directions: Share, hits: number, input?: Input, gained: number, lost: number,
 *   code?: Block[]}} Func
 * @typedef {{func: Func, address: bigint, condition: string, source: string | null,
 *   verdict: string, behind: number, atLeast: boolean, hits: number, input?: Input}} Branch
 * @typedef {{kind: string, block: number, hits: number}} Way `block` is an index in the module.
 * @typedef {{address: bigint, text: string, hits: number}} Instruction
 * @typedef {{address: bigint, hits: number, input?: Input, change: string, source?: string,
 *   decides: boolean, state: 'ran' | 'half' | 'missed', ways: Way[],
 *   instructions: Instruction[]}} Block
 */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function storedText(id) {
  return byId(id).textContent || '';
}

/**
 * The last item that is not past what is sought, or else the first.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} isPast
 */
function lastNotPast(items, isPast) {
  let low = 0;
  for (let high = items.length; high - low > 1;) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) high = middle;
    else low = middle;
  }
  return items[low];
}

/** @type {Report} */
const report = JSON.parse(storedText('report'));
const inputsByIndex = new Map(report.notable_inputs.map(input => [input.index, input]));
const inputNoun = report.source ? 'input' : 'trace';

const modules = report.modules.map((stored, index) => {
  /** @type {Module} */
  const module = {index, name: stored.name, path: stored.path, totals: stored.totals, functions: []};
  let firstBlock = 0;
  for (const row of stored.functions) {
    const [address, size, name, blocksRun, blocks, waysTaken, ways, hits, input, gained, lost] = row;
    module.functions.push({
      module, index: module.functions.length, address: BigInt(address), size, name, firstBlock, hits,
      blocks: {covered: blocksRun, total: blocks}, directions: {covered: waysTaken, total: ways},
      input: inputsByIndex.get(input), gained, lost,
    });
    firstBlock += blocks;
  }
  return module;
});

/**
 * @param {Module} module
 * @param {number} block
 */
function functionOfBlock(module, block) {
  return lastNotPast(module.functions, func => func.firstBlock > block);
}

/** @type {Branch[]} */
const frontier = modules.flatMap(module => report.modules[module.index].frontier.map(row => {
  const [block, address, condition, source, verdict, behind, atLeast, hits, input] = row;
  return {
    func: functionOfBlock(module, block), address: BigInt(address), condition, source, verdict,
    behind, atLeast, hits, input: inputsByIndex.get(input),
  };
})).sort((a, b) => b.behind - a.behind);

/** @type {string[]} */
let texts = [];

/**
 * @param {Func} func
 * @param {BlockRow} row
 * @param {number} index
 * @returns {Block}
 */
function readBlock(func, [offset, hits, input, flags, source, successors, code], index) {
  const uneven = Boolean(flags & 4), decides = Boolean(flags & 8);
  const address = func.address + BigInt(offset);
  const ways = [], instructions = [];
  for (let i = 0; i < successors.length; i += 3) {
    const kind = ['next', 'taken', 'case', 'call'][successors[i]];
    ways.push({kind, block: func.firstBlock + index + successors[i + 1], hits: successors[i + 2]});
  }
  for (let i = 0, at = address; i < code.length; at += BigInt(code[i]), i += uneven ? 3 : 2)
    instructions.push({address: at, text: texts[code[i + 1]], hits: uneven ? code[i + 2] : hits});
  const half = instructions.some(instruction => !instruction.hits) ||
    ways.some(way => !way.hits && (decides || way.kind === 'case'));
  return {
    address, hits, input: inputsByIndex.get(input), change: ['', 'gained', 'lost'][flags & 3],
    source: texts[source], decides, state: !hits ? 'missed' : half ? 'half' : 'ran', ways,
    instructions,
  };
}

/** @param {Func} func */
function blocksOf(func) {
  const module = func.module;
  if (!texts.length) texts = JSON.parse(storedText('texts'));
  if (!module.code) module.code = storedText(`code-${module.index}`).split('\n');
  if (!func.code) {
    const rows = /** @type {BlockRow[]} */ (JSON.parse(module.code[func.index]));
    func.code = rows.map((row, index) => readBlock(func, row, index));
  }
  return func.code;
}
