// Headless Chromium, driven over its debugging pipe.
"use strict";
const { spawn } = require("child_process");

const flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--remote-debugging-pipe", `--user-data-dir=${process.env.HOME}/browser`];
const browser = spawn("chromium", process.getuid() === 0 ? [...flags, "--no-sandbox"] : flags,
  { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
const waiting = new Map();
const requests = [];
let unread = "";
let nextId = 0;
let sessionId;

browser.stdio[4].setEncoding("utf8").on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const message of messages.map((line) => JSON.parse(line))) {
    if (message.method === "Network.requestWillBeSent") requests.push(message.params.request.url);
    waiting.get(message.id ?? message.method)?.(message.result);
  }
});

function send(method, params = {}) {
  browser.stdio[3].write(`${JSON.stringify({ id: ++nextId, method, params, sessionId })}\0`);
  return new Promise((resolve) => waiting.set(nextId, resolve));
}

async function value(expression) {
  return (await send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
}

async function open(path) {
  sessionId = undefined;
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  await send("Network.enable");
  await send("Page.enable");
  const loaded = new Promise((resolve) => waiting.set("Page.loadEventFired", resolve));
  await send("Page.navigate", { url: `file://${path}` });
  await loaded;
}

function run(main) {
  process.exitCode = 1;
  main().then(() => (process.exitCode = 0)).finally(() => browser.kill());
}

module.exports = { open, requests, run, send, value };
