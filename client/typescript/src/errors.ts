/** The two errors: a tool call that failed, and a request that could not be served. */

import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { AnySchema, anyUnpack } from "@bufbuild/protobuf/wkt";
import { type ServiceError, status } from "@grpc/grpc-js";
import * as pb from "./gen/toolcar/v1/errors_pb.js";

// The number of `details` in google.rpc.Status, which is all of that message that matters here.
const DETAILS = 3;

/** Why a tool call failed, and what to do about it. errors.proto describes each field. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly code: pb.ErrorCode;
  readonly fault: pb.Fault;
  readonly nextAction: pb.NextAction;
  readonly execution: pb.Execution;
  readonly violations: pb.Violation[];
  readonly reason: string;
  readonly suggestions: string[];
  readonly retriesLeft: number | undefined;
  readonly retryAfterMs: number | undefined;
  readonly fallbackReply: string;
  readonly fallbackJson: string;
  readonly errorId: string;

  constructor(error: pb.ToolError, cause?: unknown) {
    super(error.message, cause === undefined ? undefined : { cause });
    const wait = error.retryAfter;
    this.code = error.code;
    this.fault = error.fault;
    this.nextAction = error.nextAction;
    this.execution = error.execution;
    this.violations = error.violations;
    this.reason = error.reason;
    this.suggestions = error.suggestions;
    this.retriesLeft = error.retriesLeft;
    this.retryAfterMs = wait && Number(wait.seconds) * 1000 + Math.ceil(wait.nanos / 1e6);
    this.fallbackReply = error.fallbackReply;
    this.fallbackJson = error.fallbackJson;
    this.errorId = error.errorId;
  }

  /** The error in a typed rpc's status, from grpc-js or Connect. None if only the transport failed. */
  static fromRpcError(error: unknown): ToolError | undefined {
    const trailer = "grpc-status-details-bin";
    // grpc-js has a list of buffers here, and Connect has Headers, whose values are base64.
    const value: unknown = (error as Partial<ServiceError> | undefined)?.metadata?.get?.(trailer);
    const bytes = typeof value === "string" ? Buffer.from(value, "base64") : Array.isArray(value) && value[0];
    for (const reader = new BinaryReader(bytes || new Uint8Array()); reader.pos < reader.len; ) {
      const [field, wireType] = reader.tag();
      if (field !== DETAILS) {
        reader.skip(wireType);
        continue;
      }
      const found = anyUnpack(fromBinary(AnySchema, reader.bytes()), pb.ToolErrorSchema);
      if (found) return new ToolError(found, error);
    }
    return undefined;
  }
}

/** The sidecar refused a request as a whole, such as for an unknown format. Nothing was run. */
export class RequestRefused extends Error {
  override readonly name = "RequestRefused";
  readonly status: status;

  constructor(code: status, details: string) {
    super(`${status[code]}: ${details}`);
    this.status = code;
  }
}
