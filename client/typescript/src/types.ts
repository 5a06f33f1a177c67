/** The values that callers pass in and get back. */

import type { ChannelCredentials } from "@grpc/grpc-js";
import type { StoreDocumentResponse, TrimContextResponse } from "./gen/toolcar/v1/context_pb.js";
import type { ToolInfo } from "./gen/toolcar/v1/service_pb.js";
import type { Outcome } from "./outcome.js";

export interface ClientOptions {
  /** A bearer token, or a function that runs before every request and so should cache. */
  token?: string | (() => string | Promise<string>);
  /** For TLS: `credentials.createSsl(...)` of `@grpc/grpc-js`. Default: plain text. */
  credentials?: ChannelCredentials;
  /** How long a request waits for the sidecar to come up. Default: 2000. */
  connectTimeoutMs?: number;
}

/** JSON text, untouched, or a value to write as JSON. A `bigint` is written exactly. */
export type Json = string | object;

export interface Abortable {
  /** Cancels the request, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** The application's settings for a call, or for each call of a turn. */
export interface Settings {
  /** Names one user request. Without it there is no retry budget and no loop detection. */
  runId?: string;
  /** Shortens the tool's own timeout. */
  timeoutMs?: number;
  /** Makes a request safe to repeat: later ones get the first outcome. */
  idempotencyKey?: string;
  /** Fills the fields that are marked `from_context`. */
  context?: Record<string, string>;
}

export interface CallOptions extends Settings {
  /** Echoed in the outcome. */
  callId?: string;
}

/** One call of a batch. */
export interface Call extends CallOptions {
  name: string;
  arguments?: Json;
}

export interface ListOptions {
  /** Keeps only the tools that fit this request, best first. */
  query?: string;
  /** The most tools to return. Default: all without a query, 5 with one. */
  limit?: number;
}

export interface ToolList<Definitions = unknown> {
  tools: ToolInfo[];
  /** Ready to pass to the provider. */
  definitions: Definitions;
}

export interface Turn<Message = unknown> {
  /** To append after the model's own message. There are none if it called no tool. */
  messages: Message[];
  outcomes: Outcome[];
  /** To send with the run's next turn. */
  runId: string;
  /** The response was unusable, so none of its calls was run. */
  cutOff: boolean;
}

export interface TrimOptions {
  /** The budget for `system` and the messages together. Default: only stale results go. */
  maxTokens?: number;
  /** How many turns at the end are never dropped. Default: 2. */
  keepLastTurns?: number;
  /** The system prompt, for providers that keep it outside the messages. */
  system?: string;
  /** Keeps the last turn's signed thinking; see context.proto. */
  keepLastThinking?: boolean;
}

/** A shortened conversation, with the sidecar's account of it. */
export type Trimmed<Message = unknown> = TrimContextResponse & { messages: Message[] };

export type StoredDocument = StoreDocumentResponse;
