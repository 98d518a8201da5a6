// Moves about in long_function.c's page, which must keep the user's place.
'use strict';

const assert = require('assert').strict;
const {resolve} = require('path');

const LONG = 'long_function', SELECTED = '.block.selected .label b:first-child';

const hashOf = browser => browser.run(() => location.hash);
const cameraOf = browser => browser.run(() => document.querySelector('.graph > g').getAttribute('transform'));

async function isInView(browser, selector) {
  const row = await browser.box(selector), listing = await browser.box('.listing');
  return row.top >= listing.top && row.bottom <= listing.bottom;
}

async function backFromACall({browser, openFunction, shows}) {
  await openFunction(LONG);
  await browser.point('.instruction a', 'callee');
  await browser.point('.instruction a', 'callee'); // now that the rows around it have their heights
  const before = await browser.box('.instruction a', 'callee');
  await browser.click('.instruction a', 'callee');
  await shows('h1', 'callee');
  await browser.back();
  assert.match((await browser.texts('.current'))[0], /call +callee/);
  assert.ok(Math.abs((await browser.box('.instruction a', 'callee')).top - before.top) < 2);
  assert.ok(await browser.run(() => document.querySelector('.listing').scrollTop) > 5000);
}

async function aClickedBlockIsKept({browser, openFunction, blocksOf, shows}) {
  const [first, , third, fourth] = blocksOf(LONG);
  await openFunction(LONG, third.address);
  await browser.click('.label b', fourth.address);
  await browser.load();
  await shows(SELECTED, fourth.address);

  await openFunction(LONG, third.address);
  await browser.click('.label b', first.address);
  await browser.click('.way a', third.address);
  await shows(SELECTED, third.address);
  await browser.back();
  await shows(SELECTED, first.address);
}

async function aTableIsKept({browser, column, shows}) {
  await browser.visit('#overview');
  await browser.click('.module a', 'libidle.so');
  await browser.search('small');
  await browser.click('th button', 'Address');
  await browser.click('th button', 'Address');
  await browser.click('.more');
  const rows = await column('Function'), scroll = await browser.run(() => scrollY);
  assert.equal(await hashOf(browser), '#functions?search=small&module=libidle.so&sort=-address&rows=400');
  assert.deepEqual([rows.length, scroll > 1000], [300, true]);
  await browser.load();
  assert.deepEqual([await column('Function'), await browser.run(() => scrollY)], [rows, scroll]);

  await browser.search('callee');
  assert.deepEqual(await column('Function'), []);
  await browser.click('.controls button', 'Show 1 more that the filters hide');
  assert.deepEqual(await column('Function'), ['callee']);

  await browser.visit('#functions?module=libidle.so');
  await browser.click('nav a', 'Frontier');
  await browser.click('nav a', 'Functions');
  await shows('select[name=module] :checked', 'All modules');
}

async function badUrlsSaySo({browser}) {
  for (const [hash, cause] of [
    ['#nowhere', 'no view “nowhere”'], ['#code/libz.so/0x1000', 'no module “libz.so”'], ['#code/long/0x1', 'at 0x1'],
    ['#code/long/main', 'not a hexadecimal'], ['#functions?module=x', 'no module “x”'], ['#input/9', 'no input “9”'],
    ['#frontier?sort=up', 'no column “up”'], ['#inputs?serch=a', 'no setting “serch”'], ['#code/%', 'stray %'],
    ['#functions?rows=x', 'not a number'],
  ]) {
    await browser.visit(hash);
    assert.ok((await browser.texts('[role=alert]')).join().includes(cause), hash);
    assert.equal(await hashOf(browser), hash);
  }
}

async function anAddressIsFound({browser, report}) {
  const {address} = report.frontier.filter(branch => branch.function === LONG).pop();
  for (const [view, text] of [['functions', address], ['functions', `long ${address}`],
    ['functions', `long+${address}`], ['frontier', `   12  long ${address} long_function: cmp`]]) {
    await browser.visit(`#${view}`);
    await browser.search(text);
    await browser.press('Enter');
    assert.equal(await hashOf(browser), `#code/long/${address}`, text);
    assert.ok(await isInView(browser, `.current[data-address="${address}"]`), text);
  }
}

async function callsLeadIntoLibraries({browser, openFunction, shows}) {
  for (const [caller, name, module] of [[LONG, 'in_library', 'libused.so'], [LONG, 'idle', 'libidle.so'],
    ['callee', 'a::very::long_namespace_name::Parser<std::string>::parse_two(int, int, char const*)', 'libused.so']]) {
    await openFunction(caller);
    await browser.point('.instruction a', `${name}@plt`);
    await browser.click('.instruction a', `${name}@plt`);
    await shows('h1', name);
    assert.ok((await hashOf(browser)).startsWith(`#code/${module}/`));
  }
}

async function aHugeModuleWithNothingCovered({browser, openFunction}) {
  await openFunction('idle');
  assert.match((await browser.texts('.notice'))[0], /never ran.*libidle.so is so large that the page leaves out/);
  await browser.visit('#overview');
  assert.match((await browser.texts('.module')).pop(),
    /^libidle.so0 of 301 functions.*0\.0%.*leaves out the code of 301/);
  await browser.visit('#frontier?module=libidle.so');
  assert.match((await browser.texts('[role=status]'))[0], /^0 of/);
}

async function inputsLeadToTheirCode({browser, report, blocksOf, column, shows}) {
  const {path, new_blocks: count} = report.notable_inputs[2];
  const reached = blocksOf(LONG).filter(block => block.first_input === path).map(block => block.address);
  await browser.visit('#inputs');
  await browser.click('td a', path);
  await shows('h1, .path', 'second/queue/id:000001', resolve(path));
  assert.deepEqual([await column('Function'), await column('New blocks')], [[LONG], [String(count)]]);
  await browser.click('td a');
  await shows('.found .label b:first-child', ...reached);
  await shows(SELECTED, reached[0]);
  await browser.press('i');
  await shows(SELECTED, reached[1]);
  await browser.click('.selected .copy');
  assert.equal(await browser.run(() => navigator.clipboard.readText()), resolve(path));
  await browser.click('.selected .input a');
  await shows('.path', resolve(path));
}

async function gainedBlocksStandOut({browser, openFunction, blocksOf, shows}) {
  const gained = blocksOf(LONG).filter(block => block.change === 'gained');
  await openFunction(LONG);
  assert.equal((await browser.texts('.node.gained')).length, gained.length);
  assert.notEqual(await browser.style('.node.ran.gained rect', 'fill'),
    await browser.style('.node.ran:not(.gained) rect', 'fill'));
  await browser.click('button', 'Next gained');
  await shows(SELECTED, gained[0].address);
  await browser.press('g');
  await shows('.node.selected text:first-of-type', `+ ${gained[1].address}`);
  assert.ok(await isInView(browser, '.current'));
}

async function theGraphMoves({browser, openFunction, blocksOf, shows}) {
  const [first, second] = blocksOf(LONG), NODE = '.node:nth-of-type(2)';
  await openFunction(LONG);
  const before = await browser.box(NODE);
  await browser.drag(NODE, 40, 80);
  const after = await browser.box(NODE);
  assert.deepEqual([after.x - before.x, after.y - before.y].map(Math.round), [40, 80]);
  await shows(SELECTED, first.address);
  await browser.press('ArrowDown');
  assert.ok((await browser.box(NODE)).y < after.y);
  await browser.press('+');
  assert.ok((await browser.box(NODE)).width > after.width);
  const camera = await cameraOf(browser);
  await browser.load();
  assert.equal(await cameraOf(browser), camera);
  await browser.click(NODE);
  await shows(SELECTED, second.address);

  const wash = await browser.style('.node.missed rect', 'fill');
  await browser.click('button', 'Fit');
  const whole = await browser.box('.graph > g'), frame = await browser.box('.graph');
  assert.ok(blocksOf(LONG).length > 240 && whole.top >= frame.top && whole.bottom <= frame.bottom);
  assert.notEqual(await browser.style('.node.missed rect', 'fill'), wash);
  assert.equal(await browser.style('.node.missed rect', 'fill'),
    await browser.style('.block.missed', 'borderLeftColor'));
}

async function focusFollows({browser, openFunction, blocksOf, shows}) {
  await browser.click('nav a', 'Frontier');
  await shows('h1:focus', 'Frontier');
  await openFunction(LONG);
  for (const [key, index] of [['j', 1], ['j', 2], ['k', 1]]) {
    await browser.press(key);
    await shows('.block:focus .label b:first-child', blocksOf(LONG)[index].address);
    assert.equal(await hashOf(browser), `#code/long/${blocksOf(LONG)[index].address}`);
  }
  await browser.press('w');
  assert.equal((await browser.texts('.graph:focus')).length, 1);
}

// The text of whatever is wider than its box, or reaches past the window.
function cutOff() {
  return [...document.querySelectorAll('html, nav a, h1, th, td, .scroll, .selected, .selected .text')].filter(it =>
    it.scrollWidth > it.clientWidth + 1 || it.getBoundingClientRect().right > innerWidth + 1).map(it => it.textContent);
}

async function nothingIsCutOff({browser, named}) {
  for (const width of [1400, 390]) {
    await browser.resize(width, 800);
    for (const hash of ['#overview', '#functions?search=parse', '#frontier?search=parse', '#inputs', '#input/2',
      `#code/long/${named('callee').address}`]) {
      await browser.visit(hash);
      assert.deepEqual(await browser.run(cutOff), [], `${hash} at ${width} px`);
    }
  }
  assert.ok((await browser.texts('.node .last')).some(text => text.includes('parse_one')));
}

module.exports = [
  backFromACall, aClickedBlockIsKept, aTableIsKept, badUrlsSaySo, anAddressIsFound, callsLeadIntoLibraries,
  aHugeModuleWithNothingCovered, inputsLeadToTheirCode, gainedBlocksStandOut, theGraphMoves, focusFollows,
  nothingIsCutOff,
];
