// The TypeScript client's runner for the conformance suite. conformance/README.md has its protocol.

import { createInterface } from "node:readline";
import * as grpc from "@grpc/grpc-js";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import * as toolcar from "@toolcar/client";

// An order's fields have the names of the client's options, so it can be passed as them.
type Order = Record<string, any>;

let client: toolcar.Client;
let token = "";

const operations: Record<string, (order: Order) => object | Promise<object>> = {
  connect({ address, ca, connectTimeoutMs, token: first = "" }) {
    token = first;
    const credentials = ca ? grpc.credentials.createSsl(Buffer.from(ca)) : undefined;
    client = new toolcar.Client(address, { credentials, connectTimeoutMs, token: async () => token });
    return {};
  },
  token: (order) => ((token = order.token), {}),
  close: () => (client.close(), {}),
  async call(order) {
    for (const [name, digits] of Object.entries<string>(order.integers ?? {})) order.arguments[name] = BigInt(digits);
    return outcome(await client.call(order.name, order.arguments, order));
  },
  batch: async (order) => ({ outcomes: (await client.batch(order.calls, order)).map(outcome) }),
  async list(order) {
    const { tools, definitions } = await client.listTools(order.format, order);
    return { tools: tools.map((tool) => tool.name), definitions };
  },
  async turn(order) {
    const turn = await client.runTurn(order.format, order.response, order);
    return { ...turn, outcomes: turn.outcomes.map(outcome) };
  },
  trim: (order) => client.trimContext(order.format, order.messages, order),
  store: (order) => client.storeDocument(order.text, order),
  typed: ({ address, method }) =>
    new Promise((resolve) => {
      const stub = new grpc.Client(address, grpc.credentials.createInsecure());
      const same = (bytes: Buffer) => bytes;
      stub.makeUnaryRequest(method, same, same, Buffer.alloc(0), (error) => {
        stub.close();
        resolve({ error: toolError(toolcar.ToolError.fromRpcError(error)) });
      });
    }),
};

function outcome(each: toolcar.Outcome): object {
  const repairs = each.repairs.map((repair) => repair.kind);
  return { ...each, ok: each.ok, value: each.ok ? each.value : undefined, error: toolError(each.error), repairs };
}

function toolError(error?: toolcar.ToolError): object | null {
  if (!error) return null;
  return {
    ...error,
    message: error.message,
    code: toolcar.ErrorCode[error.code],
    fault: `FAULT_${toolcar.Fault[error.fault]}`,
    nextAction: `NEXT_ACTION_${toolcar.NextAction[error.nextAction]}`,
    execution: `EXECUTION_${toolcar.Execution[error.execution]}`,
  };
}

function raised(error: Error): object {
  if (error instanceof toolcar.ToolError) return { raised: toolError(error) };
  if (error instanceof toolcar.RequestRefused) return { refused: error.status };
  return error.name === "AbortError" ? { cancelled: true } : { misuse: String(error) };
}

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const controllers = new Map<number, AbortController>();
for await (const line of createInterface({ input: process.stdin })) {
  const order: Order = JSON.parse(line);
  if (order.op === "cancel") {
    controllers.get(order.target)?.abort();
    continue;
  }
  const controller = new AbortController();
  controllers.set(order.id, controller);
  const span = { traceId: order.traceId, spanId: order.spanId, traceFlags: 1 };
  const run = async () => operations[order.op]!({ ...order, signal: controller.signal });
  (span.traceId ? context.with(trace.setSpanContext(context.active(), span), run) : run())
    .catch(raised)
    .then((answer) => console.log(JSON.stringify({ id: order.id, answer })));
}
