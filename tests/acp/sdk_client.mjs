// usage: node sdk_client.mjs NODE_MODULES PROMPT ARGUMENT...
// Drives `postern acp ARGUMENT...` with the official SDK's client, through one prompt, and allows what is asked.
// It prints the agent's words, and writes the dialog to $LAB/dialog for check_schema.py.
import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Writable } from "node:stream";

const [modules, text, ...words] = process.argv.slice(2);
const acp = await import(`${modules}/@agentclientprotocol/sdk/dist/v1/stable/acp.js`);
const child = spawn("postern", ["acp", ...words], { stdio: ["pipe", "pipe", "inherit"] });
const [sent, received] = [new PassThrough(), new PassThrough()];
const note = (mark) => (line) => appendFileSync(`${process.env.LAB}/dialog`, `${mark} ${line}\n`);

sent.pipe(child.stdin);
child.stdout.pipe(received);
createInterface(sent).on("line", note(">"));
createInterface(child.stdout).on("line", note("<"));

const unexpected = [];
await acp.client({ name: "test" })
  .onNotification("session/update", ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk") process.stdout.write(update.content.text);
  })
  .onRequest("session/request_permission", ({ params }) => {
    console.log(`[${params.toolCall.title}]`);
    const { optionId } = params.options.find((option) => option.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest("*", ({ method }) => {
    unexpected.push(method);
    throw acp.RequestError.methodNotFound(method);
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(sent), Readable.toWeb(received)), async (agent) => {
    const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
    await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities });
    const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
    const { stopReason } = await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
    assert.equal(stopReason, "end_turn");
  });
assert.deepEqual(unexpected, []);
child.stdin.end();
assert.equal((await once(child, "exit"))[0], 0);
