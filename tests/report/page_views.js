// Holds each view of scenes.c's page against the JSON of the same report.
'use strict';

const assert = require('assert').strict;
const {readFileSync} = require('fs');

const SCRIPT = '</script><script>alert(1)</script>', IMAGE = '<img src=x onerror=alert(2)>', HANG = '<!--<script>';
const DEMANGLED = 'int letters::compare<char>(char const*, char const*)';

async function overview({browser, report, shows}) {
  const {covered, total} = report.totals.blocks, cards = await browser.texts('.card');
  assert.ok(cards[0].includes(`${covered} of ${total}`), cards[0]);
  assert.ok(cards[3].includes('1 crashed, 1 hung'), cards[3]);
  assert.ok(cards[4].includes(`+${report.totals.gained} −${report.totals.lost}since <b>.json`), cards[4]);
  await shows('#title, .module a', './<script>', '<script>');

  await browser.point('.growth');
  await shows('#tip b', '1-a');
  await browser.point('canvas'); // its first tile is the largest function that ran
  await shows('#tip b', 'act');
  await browser.click('canvas');
  await shows('h1', 'act');
}

async function switchCases({browser, openFunction, column}) {
  await openFunction('act');
  const cases = (await browser.texts('.way')).filter(text => text.includes('jumps to'));
  assert.deepEqual(cases.map(text => text.replace(/.*0x\w+ /, '')), [...'abcdefgh'].map(letter =>
    `${'cde'.includes(letter) ? 'never' : '×1'} case ${letter.charCodeAt(0)} '${letter}'`));
  assert.ok((await browser.texts('.missed .label .text')).includes('case 99 \'c\''));
  await browser.visit('#frontier?search=act+cases');
  assert.deepEqual(await column('Condition'), ['jmp rax missed 3 of 8 cases: 99 \'c\'..101 \'e\'']);
}

async function functions({browser, report, blocksOf, column, shows}) {
  const all = report.modules[0].functions, byAddress = all.map(func => func.address);
  await browser.click('nav a', 'Functions');
  await shows('nav a[aria-current]', 'Functions');
  assert.deepEqual((await column('Function')).sort(), all.map(func => func.name).sort());
  await browser.click('th button', 'Address');
  assert.deepEqual(await column('Address'), byAddress);
  await browser.click('th button', 'Address');
  assert.deepEqual(await column('Address'), byAddress.reverse());

  await browser.search('LETTERS::');
  assert.deepEqual(await column('Function'), [DEMANGLED]);
  const [entry, second] = blocksOf('gate');
  await browser.search(second.address.slice(2).toUpperCase());
  assert.deepEqual(await column('Function'), [`gate+0x${entry.size.toString(16)}`]);
  await browser.search('<script>');
  assert.deepEqual(await column('Function'), [HANG, SCRIPT]);
}

async function code({browser, blocksOf, column, shows}) {
  await browser.click('td a', SCRIPT);
  await shows('h1', SCRIPT);
  const own = blocksOf(SCRIPT);
  await shows('.instruction .hits', ...own.flatMap(block => Array(block.instructions).fill(String(block.hits))));
  await shows('.label .input a', ...own.map(() => '1-a'));
  await shows('.node text:first-of-type', ...own.map(block => block.address));
  await browser.click('.node', own[2].address);
  await shows('.block.selected .label b:first-child', own[2].address);

  await browser.back();
  assert.equal((await column('Function')).length, 2, 'the search is kept');
  await shows(':focus', SCRIPT);
}

async function frontierAndSourceLines({browser, report, blocksOf, column, shows}) {
  const lines = readFileSync(`${__dirname}/scenes.c`, 'utf8').split('\n');
  const lineOf = text => `scenes.c:${lines.findIndex(line => line.includes(text)) + 1}`;
  await browser.click('nav a', 'Frontier');
  assert.deepEqual(await column('Unreached'), report.frontier.map(branch => String(branch.blocks_behind)));
  assert.ok((await column('Place')).includes(lineOf('0x5eed')));
  await browser.click('td a', 'gate');
  await shows('h1', 'gate');
  assert.match((await browser.texts('.block.selected.half'))[0], /0x5eed.*taken.*×1.*not taken.*never/);
  await shows('.block.missed .source', lineOf('  behind_the_gate();'));
  assert.equal((await browser.texts('.edge.missed')).length, 1);
  await browser.click('.instruction a', 'behind_the_gate');
  await shows('h1', 'behind_the_gate');
  assert.equal((await browser.texts('.node.missed')).length, blocksOf('behind_the_gate').length);
}

async function inputsAndHangs({browser, blocksOf, column, shows}) {
  await browser.click('nav a', 'Inputs');
  assert.deepEqual(await column('Path'), ['1-a', '2-g', '3-f', '4-h', IMAGE].map(name => `inputs/${name}`));
  assert.deepEqual((await column('Outcome')).map(text => text.trim()),
    ['exited', 'exited', 'crashed', 'hung', 'exited']);
  await browser.visit('#inputs?outcome=hung');
  await browser.click('td[data-title="Reached first"] a');
  await shows('h1', HANG);
  await shows('.block.ran.found .label b:first-child', ...blocksOf(HANG).map(block => block.address));
  await shows('.faulting .badge', 'hang in this loop');
  await browser.click('.faulting .badge');
  await shows('h1, img, main script', `hang in ${HANG}`);
}

async function lostBlocks({browser, openFunction, blocksOf, shows}) {
  await openFunction('gate');
  await browser.click('button', 'Next lost');
  await shows('h1', 'act');
  await shows('.selected .label b', blocksOf('act').find(block => block.change === 'lost').address, '− lost');
}

async function everyFunction({report, openFunction, shows}) {
  for (const {name, address} of report.modules[0].functions) {
    await openFunction(name, address);
    await shows('h1, img, main script', name);
  }
}

module.exports =
  [overview, switchCases, functions, code, frontierAndSourceLines, inputsAndHangs, lostBlocks, everyFunction];
