// Drives headless Chromium through the DevTools protocol, on a pipe.
'use strict';

const {spawn} = require('child_process');

const FLAGS = [
  '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--remote-debugging-pipe',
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
    else if (method === 'Network.requestWillBeSent') this.requests.push(params.request.url);
    else if (/exceptionThrown|javascriptDialogOpening|entryAdded/.test(method)) this.faults.push(params);
  }

  send(method, params = {}) {
    return new Promise((resolve, reject) => {
      const id = this.replies.push((result, error) => error ? reject(new Error(error.message)) : resolve(result));
      this.process.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.session})}\0`);
    });
  }

  async open(url, width, height) {
    this.session = undefined;
    const {targetId} = await this.send('Target.createTarget', {url: 'about:blank'});
    this.session = (await this.send('Target.attachToTarget', {targetId, flatten: true})).sessionId;
    for (const domain of ['Page', 'Runtime', 'Network', 'Log']) await this.send(`${domain}.enable`);
    await this.send('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor: 1, mobile: false});
    await this.send('Page.navigate', {url});
    await this.until(() => location.protocol === 'file:' && document.readyState === 'complete');
  }

  // Calls a function in the page, and returns its result.
  async run(action, ...values) {
    const expression = `(${action})(...${JSON.stringify(values)})`;
    const reply = await this.send('Runtime.evaluate', {expression, returnByValue: true, awaitPromise: true});
    if (reply.exceptionDetails) throw new Error(reply.exceptionDetails.exception.description);
    return reply.result.value;
  }

  async until(condition, ...values) {
    for (let frames = 0; !await this.run(condition, ...values); frames++) {
      if (frames === MAX_FRAMES) throw new Error(`${values} never came; ${JSON.stringify(this.faults)}`);
      await this.settle();
    }
    await this.settle();
  }

  settle() {
    return this.run(() => new Promise(done => requestAnimationFrame(() => setTimeout(done))));
  }

  texts(selector) {
    return this.run(all => [...document.querySelectorAll(all)].map(element => element.textContent), selector);
  }

  // Moves the mouse onto the first match that has the text, a little way in from its corner.
  async point(selector, text = '') {
    const place = await this.run((all, wanted) => {
      const element = [...document.querySelectorAll(all)].find(it => it.textContent.includes(wanted));
      element.scrollIntoView({block: 'nearest'});
      const {left, top} = element.getBoundingClientRect();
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
