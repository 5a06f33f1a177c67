// The same tool on the official TypeScript SDK: stateless, with JSON responses.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const inputSchema = z.object({
  resource_key: z.string().min(1).max(64),
  window_days: z.number().int().min(1).max(365).default(30),
});
const outputSchema = z.object({
  resource_key: z.string(),
  window_days: z.number().int(),
  summary_state: z.string(),
});

function server() {
  const mcp = new McpServer({ name: "bench", version: "1" });
  mcp.registerTool("summary_async", { inputSchema, outputSchema }, async (request) => {
    const result = { ...request, summary_state: "healthy" };
    return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
  });
  return mcp;
}

const handler = toNodeHandler(createMcpHandler(server, { responseMode: "json" }));
createServer(handler).listen(Number(process.argv[2]), "127.0.0.1");
