// usage: NODE_PATH=build/peers/node_modules node sdk_client.js
// Drives `postern mcp` with the official SDK's client.
"use strict";
const assert = require("assert");
const { spawnSync } = require("child_process");
const { setTimeout: sleep } = require("timers/promises");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const sleeping = () => spawnSync("pgrep", ["-fx", "sleep 105"]).status === 0;

async function main() {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } } });
  const questions = [];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    questions.push(params.message);
    return { action: "accept", content: { decision: "allow", scope: "session" } };
  });
  await client.connect(new StdioClientTransport({ command: "postern", args: ["mcp"] }));
  const call = async (name, args, options) =>
    (await client.callTool({ name, arguments: args }, undefined, options)).content[0].text;

  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["shell", "shell_input",
    "read_file", "search", "write_file", "edit_file", "apply_patch", "fetch", "request_permissions"]);
  await call("write_file", { path: "note", content: "from the SDK\n" });
  assert.equal(await call("shell", { command: "cat note" }), "from the SDK\nExit status: 0\n");

  const cancelling = new AbortController();
  let progressed = false;
  const slow = call("shell", { command: "sleep 105" },
    { signal: cancelling.signal, onprogress: () => { progressed = true; } });
  while (!progressed || !sleeping()) await sleep(50);
  cancelling.abort();
  await assert.rejects(slow);
  while (sleeping()) await sleep(50);

  assert.match(await call("fetch", { url: "http://other.test/hello" }), /hello/);
  assert.match(await call("shell", { command: "curl -s other.test/hello" }), /hello/);
  assert.equal(questions.length, 1);
  assert.match(questions[0], /other\.test:80/);
  await client.close();
  process.exitCode = 0;
}

process.exitCode = 1;
main();
