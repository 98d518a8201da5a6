// The Crashes view and the frontier's operands, on the page of triage/bugs.c.
'use strict';

const assert = require('assert').strict;
const {readFileSync} = require('fs');

const {buckets} = JSON.parse(readFileSync('buckets.json', 'utf8'));

async function listOfBugs({browser, column, shows}) {
  await browser.click('.card a', '4 bugs');
  await shows('nav a[aria-current]', 'Crashes');
  assert.deepEqual(await column('Id'), buckets.map(bug => bug.id));
  assert.deepEqual(await column('Kind'), ['control of the instruction pointer', 'null write', 'null read', 'abort']);
  assert.deepEqual(await column('Function'), ['call_pointer', 'null_write', 'measure_one', 'give_up']);
  assert.deepEqual(await column('Inputs'), ['1', '2', '1', '1']);
  await browser.visit('#crashes?search=after_longjmp');
  assert.deepEqual(await column('Kind'), ['null write']);
}

async function accountAndMark({browser, shows}) {
  const bug = buckets[1];
  await browser.click('td a', 'null write');
  await shows('h1', 'null write in null_write');
  await shows('.stack a', 'null_write', 'after_longjmp', 'act', 'main');
  await shows('.facts .path', bug.gdb);
  await shows('.bug-inputs a', '3-J', '4-xJ');
  assert.equal((await browser.texts('.registers > span')).length, 17);

  await browser.click('.stack a', 'null_write');
  await shows('.current.faulting .badge', 'null write here');
  const [marked] = await browser.texts('.faulting .text');
  assert.equal(marked.replace(/ +/g, ' '), bug.instruction);
  await browser.click('.faulting .badge');
  await browser.click('.bug-inputs a', '4-xJ');
  await browser.click('p a', 'null write');
  await shows('h1', 'null write in null_write');
}

async function faultInLibrary({browser, openFunction, shows}) {
  await openFunction('measure_one');
  await shows('.faulting .badge', 'null read in this call');
  await shows('.faulting .text a', 'strlen@plt');
  await browser.visit('#bug/0123');
  assert.match((await browser.texts('[role=alert]'))[0], /no bug “0123”/);
}

async function operands({browser, report, column}) {
  await browser.visit('#frontier');
  assert.deepEqual(await column('Unreached'), report.frontier.map(branch => String(branch.blocks_behind)));
  await browser.visit('#frontier?operands=constant&search=main');
  assert.ok((await column('Operands')).includes('never varied saw 1 wants above 1'));
  await browser.visit('#frontier?operands=varies');
  const cells = await column('Operands');
  assert.ok(cells.length > 0 && cells.every(text => text.startsWith('varies')), String(cells));
}

module.exports = [listOfBugs, accountAndMark, faultInLibrary, operands];
