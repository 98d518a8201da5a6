// usage: node page_test.js
// Uses the pages that cover_page_test.sh made in this folder, all in one browser.
'use strict';

const assert = require('assert').strict;
const {readFileSync} = require('fs');
const {pathToFileURL} = require('url');
const Browser = require('./browser');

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

async function main() {
  try {
    await browser.start();
    for (const [folder, checks] of [['the page', require('./page_views')], ['campaign', require('./page_places')]]) {
      const page = await openPage(folder);
      for (const check of checks) await check(page);
    }
    urls.push(pathToFileURL('cut/index.html').href);
    await browser.load(urls[2]);
    assert.match((await browser.texts('[role=alert]'))[0], /cut short/);
    assert.deepEqual([...new Set(browser.requests)], urls);
  } finally {
    await browser.close();
    assert.deepEqual(browser.faults, []);
  }
}

main();
