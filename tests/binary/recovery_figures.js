// usage: node recovery_figures.js LIST_PROGRAM FILE STRIPPED [SYMBOLS]
// Measures static recovery on STRIPPED against binutils' view of FILE, and prints JSON. Functions
// are from the symbol table of SYMBOLS or FILE. Cases are known if FILE has --emit-relocs.
'use strict';

const {execFileSync} = require('child_process');

const [listProgram, file, stripped, symbols = file] = process.argv.slice(2);
const hex = text => parseInt(text, 16);
const output = (command, ...words) =>
  execFileSync(command, words, {encoding: 'latin1', maxBuffer: Infinity, stdio: ['ignore', 'pipe', 'ignore']});
const matches = (text, pattern) => [...text.matchAll(pattern)];

const listing = output('objdump', '-d', '--no-show-raw-insn', '-j', '.text', file);
const instructions = new Set(matches(listing, /^ *([0-9a-f]+):\t/gm).map(match => hex(match[1])));
const [start, size] = / \.text +\w+ +(\w+) \w+ (\w+)/.exec(output('readelf', '-SW', file)).slice(1).map(hex);
const inText = address => address >= start && address < start + size;

const functions = new Map(matches(output('readelf', '-sW', symbols), /^ *\d+: (\w+) +(\w+) I?FUNC /gm)
  .map(match => [hex(match[1]), Number(match[2])]).filter(([address]) => inText(address)));

// What no function spans is data or padding. One with no size reaches to the next.
const inFunction = new Uint8Array(size);
[...functions].sort((a, b) => a[0] - b[0]).forEach(([address, length], i, all) =>
  inFunction.fill(1, address - start, (length ? address + length : (all[i + 1] || [Infinity])[0]) - start));

// A table starts at an address that code takes, and holds offsets from there to code.
function jumpTableCases() {
  const referenced = new Set(matches(listing, /\(%rip\).*# ([0-9a-f]+)/g).map(match => hex(match[1])));
  const [relocations = ''] = /'\.rela\.rodata'.*?\n\n/s.exec(output('readelf', '-rW', file)) || [];
  const cases = new Set();
  let table = 0;
  for (const match of matches(relocations, /^(\w+) +\w+ R_X86_64_PC32 +(\w+) \S+ \+ (\w+)/gm)) {
    const [entry, symbol, addend] = match.slice(1).map(hex);
    if (referenced.has(entry)) table = entry;
    cases.add(table + symbol + addend - entry);
  }
  return [...cases].filter(address => instructions.has(address));
}

const recovered = output(listProgram, stripped);
const found = kind =>
  new Set(matches(recovered, new RegExp(`^${kind} (.*)`, 'gm')).map(match => hex(match[1])).filter(inText));
const [foundFunctions, blocks, foundCases] = ['function', 'block', 'case'].map(found), cases = jumpTableCases();

console.log(JSON.stringify({
  functions: functions.size,
  functions_found: [...functions.keys()].filter(address => foundFunctions.has(address)).length,
  functions_invented: [...foundFunctions].filter(address => !functions.has(address)).length,
  blocks: blocks.size,
  blocks_misplaced: [...blocks].filter(address => !instructions.has(address) || !inFunction[address - start]).length,
  cases: cases.length,
  cases_found: cases.filter(address => foundCases.has(address)).length,
}));
