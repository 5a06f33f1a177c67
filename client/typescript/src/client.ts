import { create } from "@bufbuild/protobuf";
import { Connection } from "./connection.js";
import { callRequest, exact, jsonText, parseWithBlobs, settings, text } from "./encoding.js";
import { RequestRefused, ToolError } from "./errors.js";
import { ContextService } from "./gen/toolcar/v1/context_pb.js";
import { CallToolResponseSchema, ToolService } from "./gen/toolcar/v1/service_pb.js";
import { Outcome } from "./outcome.js";
import type * as t from "./types.js";
import * as verdicts from "./verdicts.js";

/**
 * A connection to one sidecar. Make one and share it: concurrent calls travel together on one
 * stream. It reconnects by itself, and never sends a call a second time.
 */
export class Client {
  private readonly connection: Connection;

  /** `address` is HOST:PORT or unix:PATH. The client connects on first use. */
  constructor(address = "127.0.0.1:50051", options: t.ClientOptions = {}) {
    this.connection = new Connection(address, options);
  }

  /** Runs one call. One that fails, even for want of a sidecar, is an outcome for the model. */
  async call<Value = unknown>(
    name: string,
    args?: t.Json,
    options: t.CallOptions & t.Abortable = {},
  ): Promise<Outcome<Value>> {
    const request = callRequest(name, args, options);
    try {
      return new Outcome(await this.connection.call(request, options.signal));
    } catch (error) {
      const tooLarge = error instanceof RequestRefused && verdicts.isOverLimit(error);
      return unanswered(request.callId, tooLarge ? verdicts.tooLarge() : error);
    }
  }

  /** Runs calls side by side, and returns one outcome for each, in order. */
  async batch(calls: readonly t.Call[], { signal }: t.Abortable = {}): Promise<Outcome[]> {
    const request = { calls: calls.map((call) => callRequest(call.name, call.arguments, call)) };
    try {
      const { results } = await this.connection.unary(ToolService.method.batchCallTools, request, signal);
      return results.map((result) => new Outcome(result));
    } catch (error) {
      return request.calls.map((call) => unanswered(call.callId, error));
    }
  }

  /** Describes the tools in a provider's format, such as `openai` or `anthropic`. */
  async listTools<Definitions = unknown>(
    format = "json-schema",
    { query = "", limit, signal }: t.ListOptions & t.Abortable = {},
  ): Promise<t.ToolList<Definitions>> {
    const request = { format, query: text(query), limit };
    const response = await this.connection.unary(ToolService.method.listTools, request, signal);
    return { tools: response.tools, definitions: JSON.parse(response.definitionsJson) };
  }

  /** Runs the tool calls in a provider's response, and returns that provider's result messages. */
  async runTurn<Message = unknown>(
    format: string,
    response: t.Json,
    options: t.Settings & t.Abortable = {},
  ): Promise<t.Turn<Message>> {
    const request = { format, responseJson: jsonText(response), ...settings(options) };
    const turn = await this.connection.unary(ToolService.method.runTurn, request, options.signal);
    const outcomes = turn.results.map((result) => new Outcome(result));
    return { messages: JSON.parse(turn.messagesJson), outcomes, runId: turn.runId, cutOff: turn.cutOff };
  }

  /** Fits a conversation into a budget. Keep the original, and send it each time. */
  async trimContext<Message = unknown>(
    format: string,
    messages: string | readonly Message[],
    { system = "", signal, ...budget }: t.TrimOptions & t.Abortable = {},
  ): Promise<t.Trimmed<Message>> {
    // The sidecar would read zero as no budget at all.
    if (!((budget.maxTokens ?? 1) >= 1)) throw new RangeError(`maxTokens must be at least 1, and is ${budget.maxTokens}.`);
    const blobs = new Map<unknown, Uint8Array>();
    const request = { ...budget, format, messagesJson: jsonText(messages, blobs), system: text(system) };
    const trimmed = await this.connection.unary(ContextService.method.trimContext, request, signal);
    return { ...trimmed, messages: parseWithBlobs(trimmed.messagesJson, blobs) };
  }

  /** Stores a long text. Put the result's `prompt` into the prompt in its place. */
  async storeDocument(
    document: string,
    { title = "", signal }: { title?: string } & t.Abortable = {},
  ): Promise<t.StoredDocument> {
    const request = { text: exact("The document", document), title: exact("title", title) };
    return this.connection.unary(ContextService.method.storeDocument, request, signal);
  }

  /** Hangs up. Calls in flight, and later ones, come back as CANCELLED. */
  close(): void {
    this.connection.close();
  }
}

/** Turns the client's own verdict into an outcome, and throws any other error on. */
function unanswered<Value>(callId: string, error: unknown): Outcome<Value> {
  if (!(error instanceof ToolError)) throw error;
  return new Outcome(create(CallToolResponseSchema, { callId, content: verdicts.content(error) }), error);
}
