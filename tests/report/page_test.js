// usage: node page_test.js PAGE JSON
// Uses the page that cover_page_test.sh made, and holds it against the JSON of the same report.
'use strict';

const assert = require('assert').strict;
const {readFileSync} = require('fs');
const {pathToFileURL} = require('url');
const Browser = require('./browser');

const SCRIPT = '</script><script>alert(1)</script>', IMAGE = '<img src=x onerror=alert(2)>';
const DEMANGLED = 'int letters::compare<char>(char const*, char const*)';

const url = pathToFileURL(process.argv[2]).href, report = JSON.parse(readFileSync(process.argv[3], 'utf8'));
const [{functions, blocks}] = report.modules;
const browser = new Browser('profile');

const named = name => functions.find(func => func.name === name);
const blocksOf = name => blocks.filter(block => block.function === named(name).address);
const column = number => browser.texts(`tbody td:nth-child(${number})`);
const shows = (selector, text) => browser.until((all, wanted) =>
  [...document.querySelectorAll(all)].some(element => element.textContent === wanted), selector, text);

async function openTab(title) {
  await browser.click('nav a', title);
  await shows('nav a[aria-current]', title);
}

async function useOverview() {
  const {covered, total} = report.totals.blocks, cards = await browser.texts('.card');
  assert.ok(cards[0].includes(`${covered} of ${total}`), cards[0]);
  assert.ok(cards[3].includes('1 crashed'), cards[3]);
  assert.ok(cards[4].includes(`+${report.totals.gained} −${report.totals.lost}since <b>.json`), cards[4]);
  assert.deepEqual(await browser.texts('#title, .module a'), ['./<script>', '<script>']);

  await browser.point('.growth');
  assert.deepEqual(await browser.texts('#tip b'), ['1-a']);
  await browser.point('canvas'); // its first tile is the largest function that ran
  assert.deepEqual(await browser.texts('#tip b'), ['act']);
  await browser.click('canvas');
  await shows('h1', 'act');
  const cases = (await browser.texts('.way')).filter(text => text.includes('jumps to'));
  assert.deepEqual([cases.length, cases.filter(text => text.endsWith('never')).length], [8, 4]);
}

async function useFunctions() {
  await openTab('Functions');
  assert.deepEqual((await column(1)).sort(), functions.map(func => func.name).sort());
  const byAddress = functions.map(func => func.address);
  await browser.click('th button', 'Address');
  assert.deepEqual(await column(3), byAddress);
  await browser.click('th button', 'Address');
  assert.deepEqual(await column(3), byAddress.reverse());

  await browser.search('LETTERS::');
  assert.deepEqual(await column(1), [DEMANGLED]);
  await browser.search(blocksOf('gate')[1].address);
  assert.deepEqual(await column(1), ['gate']);
  await browser.search(blocksOf('gate')[1].address.slice(2).toUpperCase());
  assert.deepEqual(await column(1), ['gate']);
  await browser.search('<script>');
  assert.deepEqual(await column(1), ['<!--<script>', SCRIPT]);
}

async function useCode() {
  await browser.click('td a', SCRIPT);
  await shows('h1', SCRIPT);
  const own = blocksOf(SCRIPT);
  assert.deepEqual(await browser.texts('.instruction .hits'),
    own.flatMap(block => Array(block.instructions).fill(String(block.hits))));
  assert.deepEqual(await browser.texts('.label .input'), own.map(() => 'first reached by 1-a'));
  assert.deepEqual(await browser.texts('.node text:first-of-type'), own.map(block => block.address));
  await browser.click('.node', own[2].address);
  await shows('.block.selected .label b', own[2].address);

  await browser.run(() => history.back());
  await shows('nav a[aria-current]', 'Functions');
  assert.equal((await column(1)).length, 2, 'the search is kept');
}

async function useFrontier() {
  await openTab('Frontier');
  assert.deepEqual(await column(1), report.frontier.map(branch => String(branch.blocks_behind)));
  await browser.click('td a', 'gate');
  await shows('h1', 'gate');
  assert.match((await browser.texts('.block.selected.half'))[0], /0x5eed.*taken.*×1.*not taken.*never/);
  assert.equal((await browser.texts('.edge.missed')).length, 1);
  await browser.click('.instruction a', 'behind_the_gate');
  await shows('h1', 'behind_the_gate');
  assert.equal((await browser.texts('.node.missed')).length, blocksOf('behind_the_gate').length);
}

async function useInputs() {
  await openTab('Inputs');
  assert.deepEqual(await column(2), ['1-a', '2-g', '3-f', IMAGE].map(name => `inputs/${name}`));
  assert.deepEqual((await column(4)).map(text => text.trim()), ['exited', 'exited', 'crashed', 'exited']);
}

async function openEveryFunction() {
  for (const func of functions) {
    await browser.run(hash => { location.hash = hash; }, `#code/0/${func.address}`);
    await shows('h1', func.name);
    assert.equal((await browser.texts('img, main script')).length, 0);
  }
}

async function main() {
  try {
    await browser.open(url, 1400, 900);
    for (const use of [useOverview, useFunctions, useCode, useFrontier, useInputs, openEveryFunction]) await use();
    assert.deepEqual(browser.faults, []);
    assert.deepEqual(browser.requests, [url]);
  } finally {
    await browser.close();
  }
}

main();
