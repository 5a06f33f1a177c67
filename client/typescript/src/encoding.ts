/** Turns what callers have (objects, raw text, milliseconds, spans) into request fields. */

import { randomUUID } from "node:crypto";
import { types } from "node:util";
import { create } from "@bufbuild/protobuf";
import { context, isSpanContextValid, trace } from "@opentelemetry/api";
import { type CallToolRequest, CallToolRequestSchema } from "./gen/toolcar/v1/service_pb.js";
import type { CallOptions, Json, Settings } from "./types.js";

const LONGEST_TIMEOUT_MS = 1e12;
// Node 20 has no JSON.rawJSON, so a number travels through JSON.stringify as a marked string.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");

export function callRequest(name: string, args: Json | undefined, options: CallOptions): CallToolRequest {
  return create(CallToolRequestSchema, {
    name: text(name),
    argumentsJson: jsonText(args ?? "{}"),
    callId: text(options.callId ?? ""),
    ...settings(options),
    ...traceContext(),
  });
}

export function settings({ runId, timeoutMs, idempotencyKey, context }: Settings) {
  for (const [key, value] of Object.entries(context ?? {})) exact(`context.${exact("A key", key)}`, value);
  return {
    runId: exact("runId", runId ?? ""),
    timeout: timeoutMs === undefined ? undefined : duration(timeoutMs),
    idempotencyKey: exact("idempotencyKey", idempotencyKey ?? ""),
    context,
  };
}

/** Spells out lone surrogates, which Protobuf cannot carry, for the sidecar to refuse. */
export function text(raw: string): string {
  if (raw.isWellFormed()) return raw;
  // Without the space, a backslash just before would turn the escape into valid text.
  return raw.replace(/\p{Surrogate}/gu, (lone) => ` \\u${lone.charCodeAt(0).toString(16)}`);
}

/** Refuses what `text` must not mend: a changed key or user id would be another one. */
export function exact(name: string, value: string): string {
  if (typeof value === "string" && value.isWellFormed()) return value;
  throw new TypeError(`${name} must be a string of valid Unicode.`);
}

/** Notes in `blobs` the bytes that each base64 text stands for. */
export function jsonText(value: Json, blobs?: Map<unknown, Uint8Array>): string {
  if (typeof value === "string") return text(value);
  return JSON.stringify(value, function (key, converted) {
    const written = plain(this[key], converted);
    if (this[key] instanceof Uint8Array && written) blobs?.set(written, this[key]);
    return written;
  }).replace(MARKED, "$1");
}

/** Turns base64 back into the caller's bytes, or the AWS SDK would encode it a second time. */
export function parseWithBlobs<Value>(json: string, blobs: Map<unknown, Uint8Array>): Value {
  return JSON.parse(json, blobs.size > 0 ? (_, value) => blobs.get(value) ?? value : undefined);
}

/** The active OpenTelemetry span's W3C headers, if there is one. */
export function traceContext(): Record<string, string> {
  const span = trace.getSpanContext(context.active());
  if (!span || !isSpanContextValid(span)) return {};
  const flags = span.traceFlags.toString(16).padStart(2, "0");
  const traceparent = `00-${span.traceId}-${span.spanId}-${flags}`;
  const tracestate = span.traceState?.serialize();
  return tracestate ? { traceparent, tracestate } : { traceparent };
}

/** Stands in for what JSON.stringify would refuse, empty or turn into null. `value` is after toJSON. */
function plain(original: unknown, value: unknown): unknown {
  if (typeof original === "bigint") return MARK + original;
  if (typeof value === "number" && !Number.isFinite(value)) return MARK + value; // The sidecar refuses it.
  if (original instanceof Date && value === null) return `${MARK}NaN`;
  if (original instanceof Uint8Array) return Buffer.from(original).toString("base64");
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.getPrototypeOf(value) === Object.prototype ? value : plainObject(value);
}

function plainObject(value: object): unknown {
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set || types.isTypedArray(value)) return Array.from<unknown>(value);
  if (value instanceof Promise) throw new TypeError("A Promise cannot be written as JSON. Await it.");
  // A RegExp, a Blob or an iterator keeps its contents where JSON.stringify does not look.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind === "Object" || Object.keys(value).length > 0) return value;
  throw new TypeError(`${kind} cannot be written as JSON.`);
}

function duration(ms: number) {
  if (typeof ms !== "number" || Number.isNaN(ms)) throw new TypeError("timeoutMs must be a number.");
  // Zero would read as unset, and give a caller with no time left the tool's whole timeout.
  const micros = Math.max(Math.round(Math.min(ms, LONGEST_TIMEOUT_MS) * 1000), 1);
  return { seconds: BigInt(Math.floor(micros / 1e6)), nanos: (micros % 1e6) * 1000 };
}
