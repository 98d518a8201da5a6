// usage: node page_test.js
// Uses the pages that cover_page_test.sh made in this folder, all in one browser.
'use strict';

const assert = require('assert').strict;
const {readFileSync} = require('fs');
const {pathToFileURL} = require('url');
const Browser = require('./browser');

const CHECKS = {'the page': require('./page_views'), campaign: require('./page_places'), generated: [generatedCode],
  bugs: require('./page_bugs')};

const browser = new Browser('profile'), urls = [];

// What the checks share: the browser, and the JSON of the report that it shows.
async function openPage(folder) {
  const report = JSON.parse(readFileSync(`${folder}.json`, 'utf8'));
  const named = name => report.modules.flatMap(module => module.functions.map(func => ({...func, module})))
    .find(func => func.name === name);
  urls.push(pathToFileURL(`${folder}/index.html`).href);
  await browser.resize(1400, 900);
  await browser.load(urls[urls.length - 1]);
  return {
    browser, report, named,
    blocksOf: name => named(name).module.blocks.filter(block => block.function === named(name).address),
    openFunction: (name, address = named(name).address) => browser.visit(`#code/${named(name).module.name}/${address}`),
    column: title => browser.texts(`td[data-title="${title}"]`),
    shows: async (selector, ...texts) => assert.deepEqual(await browser.texts(selector), texts),
  };
}

async function generatedCode({browser, openFunction, shows}) {
  await openFunction('call');
  await browser.click('.way a', 'sub_0');
  await shows('.instruction .text', 'cmp    edi, 0x50', 'jne    0x7', 'ud2    ', 'ret    ');
  await browser.visit('#functions');
  await browser.search('[generated 1] (version 2) 0x12');
  await browser.press('Enter');
  await shows('.current .text', 'ret    ');
  await browser.visit('#functions?search=patched&module=generator+(version+2)');
  await browser.click('td a');
  assert.ok((await browser.texts('.instruction .text')).includes('mov    eax, 0x7eed'));
}

async function main() {
  try {
    await browser.start();
    for (const [folder, checks] of Object.entries(CHECKS)) {
      const page = await openPage(folder);
      for (const check of checks) await check(page);
    }
    urls.push(pathToFileURL('cut/index.html').href);
    await browser.load(urls[urls.length - 1]);
    assert.match((await browser.texts('[role=alert]'))[0], /cut short/);
    assert.deepEqual([...new Set(browser.requests)], urls);
  } finally {
    await browser.close();
    assert.deepEqual(browser.faults, []);
  }
}

main();
