// usage: sdk_server.js PORT    The official SDK's server over streamable HTTP: with events at /, and JSON at /json.
const { randomUUID } = require("node:crypto");
const http = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

const transports = new Map();

async function openSession(enableJsonResponse) {
  const server = new McpServer({ name: "sums", version: "1" });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse,
    onsessioninitialized: (id) => transports.set(id, transport),
  });
  const schemas = { inputSchema: { a: z.number(), b: z.number() }, outputSchema: { sum: z.number() } };

  server.registerTool("add", schemas, async ({ a, b }) => ({
    content: [{ type: "text", text: "Added." }],
    structuredContent: { sum: a + b },
  }));
  await server.connect(transport);
  return transport;
}

http
  .createServer(async (request, response) => {
    const known = transports.get(request.headers["mcp-session-id"]);

    await (known ?? (await openSession(request.url === "/json"))).handleRequest(request, response);
  })
  .listen(Number(process.argv[2]), "127.0.0.1", () => console.log("ready"));
