// usage: sdk_stateless_server.js PORT    The official SDK's server for protocol 2026-07-28 alone.
const http = require("node:http");
const { toNodeHandler } = require("@modelcontextprotocol/node");
const { McpServer, createMcpHandler } = require("@modelcontextprotocol/server");
const { z } = require("zod");

function openServer() {
  const server = new McpServer({ name: "sums", version: "1" });
  const inputSchema = z.object({ a: z.int().meta({ "x-mcp-header": "First" }), b: z.int() });

  server.registerTool("add", { inputSchema }, async ({ a, b }) => ({ content: [], structuredContent: { sum: a + b } }));
  return server;
}

http
  .createServer(toNodeHandler(createMcpHandler(openServer, { legacy: "reject" })))
  .listen(Number(process.argv[2]), "127.0.0.1", () => console.log("ready"));
