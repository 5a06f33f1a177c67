// Usage: session.mjs URL|STDIO_PARAMETERS MODE FOLDER. Prints what the official client saw.
import { existsSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [server, mode, folder] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  server.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(server))
    : new StdioClientTransport({ ...JSON.parse(server), cwd: undefined }),
);

const call = (name, args = {}, options) => client.callTool({ name, arguments: args }, options);
const eventually = async (condition) => {
  for (let tries = 0; tries < 2000 && !condition(); tries++) await setTimeout(10);
  return condition();
};
const isGone = (pid) => {
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
};

const seen = {
  version: client.getNegotiatedProtocolVersion(),
  names: (await client.listTools()).tools.map((tool) => tool.name),
  add: await call("add", { a: 1, b: 2 }),
  order: await call("order"),
  counts: await call("counts"),
  rows: await call("rows"),
  invalid: await call("add", { a: 1 }),
};

const abort = new AbortController();
call("wait", { folder }, { signal: abort.signal }).catch(() => {});
await eventually(() => existsSync(`${folder}/started`));
const worker = Number(readFileSync(`${folder}/pid`, "utf8"));
abort.abort();
seen.stopped = await eventually(() => isGone(worker));

await client.close();
console.log(JSON.stringify(seen));
