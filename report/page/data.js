// The report's data, as output/page_data.c writes it. The scripts here are joined into one module.

/**
 * @typedef {{covered: number, total: number}} Share
 * @typedef {{functions: Share, blocks: Share, directions: Share, gained?: number, lost?: number}} Totals
 * @typedef {[number, string, number]} LinkRow
 * @typedef {[string, string | null, number, number, number, number, number, number, number, number, number[],
 *   LinkRow?]} FunctionRow
 * @typedef {[string, string, string | null, string, number, boolean, number, number, boolean | null, string | null,
 *   string | null]} FrontierRow
 * @typedef {[number, number, number, number, string | null, (string | number)[],
 *   [number, number, number, string?][], ...LinkRow[]]} BlockRow
 * @typedef {{name: string, path: string | null, identity: string, totals: Totals, left_out: number,
 *   functions: FunctionRow[], frontier: FrontierRow[]}} StoredModule
 * @typedef {{title: string, source: string | null, baseline: string | null, folder: string | null, totals: Totals,
 *   inputs: {total: number, crashed: number, hung: number, skipped: number, incomplete: number},
 *   notable_inputs: Input[], buckets: Bug[], modules: number}} Report
 *
 * @typedef {{index: number, path: string, new_blocks: number, outcome: string, incomplete: boolean,
 *   finds: Find[]}} Input
 * @typedef {{func: Func, address: bigint, count: number}} Find The blocks of a function that an input reached first.
 * @typedef {{index: number, name: string, path: string | null, identity: string, totals: Totals, leftOut: number,
 *   functions: Func[]}} Module
 * @typedef {{module: Module, index: number, address: bigint, size: number, name: string, blocks: Share,
 *   directions: Share, hits: number, input?: Input, gained: number, lost: number, stubFor?: LinkRow}} Func
 * @typedef {{func: Func, address: bigint, condition: string, source: string | null,
 *   verdict: string, behind: number, atLeast: boolean, hits: number, input?: Input, varies: boolean | null,
 *   seen: string | null, wanted: string | null}} Branch
 * @typedef {{func: Func, address: bigint}} Target
 * @typedef {Target & {kind: string, hits: number, cases?: string}} Way
 * @typedef {{address: bigint, text: string, hits: number}} Instruction
 * @typedef {{address: bigint, hits: number, input?: Input, change: string, source: string | null,
 *   decides: boolean, state: 'ran' | 'half' | 'missed', ways: Way[], instructions: Instruction[]}} Block
 */

/** @type {Report} */
let report;
/** @type {Module[]} */
const modules = [];
/** @type {Branch[]} */
const frontier = [];
/** @type {Map<number, Input>} */
const inputsByIndex = new Map();

/** @param {string} kind */
function storedElements(kind) {
  return /** @type {HTMLElement[]} */ ([...document.getElementsByClassName(kind)]);
}

/** @param {HTMLElement} element */
function unpack(element) {
  const text = atob(element.textContent || ''), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = /** @type {ReadableStream} */ (new Response(bytes).body);
  const inflater = new (Reflect.get(window, 'DecompressionStream'))('deflate');
  return new Response(stream.pipeThrough(inflater)).json();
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

/**
 * @param {Module} module
 * @param {bigint} address
 * @returns {Target}
 */
function targetAt(module, address) {
  return {func: lastNotPast(module.functions, func => func.address > address), address};
}

/** @param {LinkRow} link */
function linkTarget([module, address]) {
  return targetAt(modules[module], BigInt(address));
}

/**
 * @param {Func} func
 * @param {bigint} address
 */
function holds(func, address) {
  return address >= func.address && address - func.address < func.size;
}

/**
 * @param {Module} module
 * @param {FunctionRow} row
 */
function addFunction(module, row) {
  const [address, name, size, blocks, ways, blocksRun, waysTaken, hits, gained, lost, finds, stubFor] = row;
  /** @type {Func} */
  const func = {
    module, index: module.functions.length, address: BigInt(address), size, name: name || `sub_${address.slice(2)}`,
    blocks: {covered: blocksRun, total: blocks}, directions: {covered: waysTaken, total: ways},
    hits, gained, lost, stubFor, input: undefined,
  };
  for (let i = 0; i < finds.length; i += 3) {
    const input = /** @type {Input} */ (inputsByIndex.get(finds[i]));
    input.finds.push({func, count: finds[i + 1], address: func.address + BigInt(finds[i + 2])});
    if (!func.input || input.index < func.input.index) func.input = input;
  }
  module.functions.push(func);
}

/** @param {StoredModule} stored */
function addModule({name, path, identity, totals, left_out: leftOut, functions, frontier: branches}) {
  /** @type {Module} */
  const module = {index: modules.length, name, path, identity, totals, leftOut, functions: []};
  modules.push(module);
  for (const row of functions) addFunction(module, row);
  for (const [address, condition, source, verdict, behind, atLeast, hits, input, varies, seen, wanted] of branches) {
    frontier.push({func: targetAt(module, BigInt(address)).func, address: BigInt(address), condition, source,
      verdict, behind, atLeast, hits, input: inputsByIndex.get(input), varies, seen, wanted});
  }
}

/**
 * Those that vary with the input are highest, and those that never did lowest.
 * @param {Branch} branch
 */
function dependence({varies}) {
  return varies === null ? 1 : varies ? 2 : 0;
}

async function loadReport() {
  report = await unpack(storedElements('report-0')[0]);
  for (const input of report.notable_inputs) inputsByIndex.set(input.index, Object.assign(input, {finds: []}));
  const elements = Array.from({length: report.modules}, (_, i) => storedElements(`module-${i}`)[0]);
  for (const stored of await Promise.all(elements.map(unpack))) addModule(stored);
  frontier.sort((a, b) => dependence(b) - dependence(a) || b.behind - a.behind);
}

/**
 * @param {Module} module
 * @param {BlockRow} row
 * @param {bigint} previousEnd
 * @returns {[Block, bigint]} with its end
 */
function readBlock(module, [gap, hits, input, flags, source, code, successors, ...links], previousEnd) {
  const uneven = Boolean(flags & 4), decides = Boolean(flags & 8), address = previousEnd + BigInt(gap);
  const instructions = [];
  let end = address;
  for (let i = 0; i < code.length; end += BigInt(code[i + 1]), i += uneven ? 3 : 2)
    instructions.push({address: end, text: String(code[i]), hits: uneven ? Number(code[i + 2]) : hits});
  /** @type {Way[]} */
  const ways = successors.map(([kind, distance, count, cases]) => (
    {...targetAt(module, end + BigInt(distance)), kind: ['next', 'taken', 'case', 'call'][kind], hits: count, cases}));
  const half = instructions.some(instruction => !instruction.hits) ||
    ways.some(way => !way.hits && (decides || way.kind === 'case'));
  for (const link of links) ways.push({...linkTarget(link), kind: flags & 16 ? 'call out' : 'jump out', hits: link[2]});
  return [{
    address, hits, input: inputsByIndex.get(input), change: ['', 'gained', 'lost'][flags & 3],
    source, decides, state: !hits ? 'missed' : half ? 'half' : 'ran', ways, instructions,
  }, end];
}

/**
 * None if the page leaves the function's code out.
 * @param {Func} func
 */
async function blocksOf({module, index, address}) {
  const element = lastNotPast(storedElements(`code-${module.index}`), other => Number(other.dataset.first) > index);
  /** @type {BlockRow[]} */
  const rows = (await unpack(element))[index] || [];
  return rows.map(row => {
    const [block, end] = readBlock(module, row, address);
    address = end;
    return block;
  });
}
