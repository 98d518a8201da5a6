// Drives headless Chromium through the DevTools protocol, on a pipe.
'use strict';

const {spawn} = require('child_process');

const FLAGS = [
  '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--remote-debugging-pipe',
  '--disable-ipc-flooding-protection', // the tests change the URL faster than a person can
  '--host-resolver-rules=MAP * ~NOTFOUND',
  '--no-sandbox', // it cannot start as root or in most containers, and the only page is our own
];
const MAX_FRAMES = 2000;

class Browser {
  constructor(profile) {
    const flags = [...FLAGS, `--user-data-dir=${profile}`];
    this.process = spawn('chromium', flags, {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
    this.replies = [];
    this.faults = []; // exceptions, dialogs, and what the page's security policy blocked
    this.requests = [];
    let text = '';
    this.process.stdio[4].setEncoding('utf8').on('data', data => {
      const messages = (text + data).split('\0');
      text = messages.pop();
      for (const message of messages) this.receive(JSON.parse(message));
    });
  }

  receive({id, method, params, result, error}) {
    if (id) this.replies[id - 1](result, error);
    else if (method === 'Page.loadEventFired') this.onLoad?.();
    else if (method === 'Network.requestWillBeSent') this.requests.push(params.request.url);
    else if (/exceptionThrown|javascriptDialogOpening|entryAdded/.test(method)) this.faults.push(params);
  }

  send(method, params = {}) {
    return new Promise((resolve, reject) => {
      const id = this.replies.push((result, error) => error ? reject(new Error(error.message)) : resolve(result));
      this.process.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.session})}\0`);
    });
  }

  async start() {
    const {targetId} = await this.send('Target.createTarget', {url: 'about:blank'});
    await this.send('Browser.grantPermissions', {permissions: ['clipboardReadWrite', 'clipboardSanitizedWrite']});
    this.session = (await this.send('Target.attachToTarget', {targetId, flatten: true})).sessionId;
    for (const domain of ['Page', 'Runtime', 'Network', 'Log']) await this.send(`${domain}.enable`);
    await this.send('Emulation.setFocusEmulationEnabled', {enabled: true});
  }

  resize(width, height) {
    return this.send('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor: 1, mobile: false});
  }

  // Opens another file, or with none loads this one again.
  async load(url) {
    const loaded = new Promise(resolve => { this.onLoad = resolve; });
    await (url ? this.send('Page.navigate', {url}) : this.send('Page.reload'));
    await loaded;
    await this.settle();
  }

  async visit(hash) {
    await this.run(wanted => { location.hash = wanted; }, hash);
    await this.settle();
  }

  async back() {
    await this.run(() => new Promise(done => {
      addEventListener('popstate', () => done(), {once: true});
      history.back();
    }));
    await this.settle();
  }

  // Calls a function in the page, and returns its result.
  async run(action, ...values) {
    const expression = `(${action})(...${JSON.stringify(values)})`;
    const reply = await this.send('Runtime.evaluate', {expression, returnByValue: true, awaitPromise: true});
    if (reply.exceptionDetails) throw new Error(reply.exceptionDetails.exception.description);
    return reply.result.value;
  }

  // Waits until the page has shown its view, and drawn it.
  settle() {
    return this.run(async limit => {
      const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
      for (let frames = 0; document.querySelector('[aria-busy]'); frames++, await frame())
        if (frames === limit) throw new Error(`${location.hash} never came`);
      await frame();
    }, MAX_FRAMES);
  }

  texts(selector) {
    return this.run(all => [...document.querySelectorAll(all)].map(element => element.textContent), selector);
  }

  // Moves the mouse onto the first match that has the text, a little way in from its corner.
  async point(selector, text = '') {
    const place = await this.run((all, wanted) => {
      const element = [...document.querySelectorAll(all)].find(it => it.textContent.includes(wanted));
      element.scrollIntoView({block: 'nearest'});
      const {left, top} = element.getClientRects()[0];
      return {x: left + 5, y: top + 5};
    }, selector, text);
    await this.send('Input.dispatchMouseEvent', {type: 'mouseMoved', ...place});
    await this.settle();
    return place;
  }

  async click(selector, text) {
    const place = await this.point(selector, text);
    for (const type of ['mousePressed', 'mouseReleased'])
      await this.send('Input.dispatchMouseEvent', {type, button: 'left', clickCount: 1, ...place});
    await this.settle();
  }

  async drag(selector, right, down) {
    const {x, y} = await this.point(selector);
    for (const [type, share] of [['mousePressed', 0], ['mouseMoved', 0.5], ['mouseMoved', 1], ['mouseReleased', 1]]) {
      await this.send('Input.dispatchMouseEvent',
        {type, button: 'left', buttons: 1, clickCount: 1, x: x + right * share, y: y + down * share});
    }
    await this.settle();
  }

  async press(key) {
    for (const type of ['keyDown', 'keyUp']) await this.send('Input.dispatchKeyEvent', {type, key});
    await this.settle();
  }

  // Where the first match that has the text is.
  box(selector, text = '') {
    return this.run((all, wanted) => [...document.querySelectorAll(all)].find(it => it.textContent.includes(wanted))
      .getBoundingClientRect().toJSON(), selector, text);
  }

  style(selector, name) {
    return this.run((one, property) => getComputedStyle(document.querySelector(one))[property], selector, name);
  }

  async search(text) {
    await this.run(() => document.querySelector('input').select());
    await this.send('Input.insertText', {text});
    await this.settle();
  }

  async close() {
    const ended = new Promise(resolve => this.process.on('close', resolve));
    this.session = undefined;
    this.send('Browser.close');
    await ended;
  }
}

module.exports = Browser;
