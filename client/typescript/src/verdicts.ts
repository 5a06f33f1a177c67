/** What a call is told when the sidecar did not answer it. Raw gRPC statuses end here. */

import { create } from "@bufbuild/protobuf";
import { type StatusObject, status } from "@grpc/grpc-js";
import { RequestRefused, ToolError } from "./errors.js";
import { ErrorCode, Execution, Fault, NextAction, ToolErrorSchema } from "./gen/toolcar/v1/errors_pb.js";

// The sidecar's own wording, so that the model hears one voice.
const FALLBACK_REPLY = "Sorry, I can't do that right now. Please try again in a moment.";
const MAY_HAVE_RUN = "It may have taken effect. Do not repeat it; tell the user that.";
const ADVICE: Partial<Record<NextAction, string>> = {
  [NextAction.FIX_AND_RETRY]: "Fix the call and try again.",
  [NextAction.USE_FALLBACK]: "Do not retry. Tell the user that this is not available now.",
  [NextAction.STOP]: "Do not retry. Answer with what you have.",
};

const STOP = { fault: Fault.CALLER, nextAction: NextAction.STOP, fallbackReply: FALLBACK_REPLY };
const MEANINGS = {
  [ErrorCode.ARGUMENTS_TOO_LARGE]: { fault: Fault.MODEL, nextAction: NextAction.FIX_AND_RETRY },
  [ErrorCode.PERMISSION_DENIED]: STOP,
  [ErrorCode.CANCELLED]: STOP,
  [ErrorCode.UPSTREAM_UNAVAILABLE]: { ...STOP, fault: Fault.SYSTEM, nextAction: NextAction.USE_FALLBACK },
};

export function unreachable(address: string, cause?: string): ToolError {
  const message = `The sidecar at ${address} cannot be reached. The call was not sent.`;
  return verdict(ErrorCode.UPSTREAM_UNAVAILABLE, Execution.NOT_STARTED, message, cause);
}

export function broken(address: string, cause: string): ToolError {
  const message = `The connection to the sidecar at ${address} was lost. The call may have run.`;
  return verdict(ErrorCode.UPSTREAM_UNAVAILABLE, Execution.UNKNOWN, message, cause);
}

export function closed(execution: Execution): ToolError {
  return verdict(ErrorCode.CANCELLED, execution, "The client was closed.");
}

export function tooLarge(): ToolError {
  return verdict(ErrorCode.ARGUMENTS_TOO_LARGE, Execution.NOT_STARTED, "The arguments are too large.");
}

export function isOverLimit(refused: RequestRefused): boolean {
  return refused.status === status.RESOURCE_EXHAUSTED;
}

/** Translates a status that proves that the rpc ran nothing. Returns nothing for any other. */
export function refusal({ code, details }: StatusObject): Error | undefined {
  if (code === status.UNAUTHENTICATED || code === status.PERMISSION_DENIED) {
    const message = `The sidecar refused the credentials: ${details.replace(/^PERMISSION_DENIED: /, "")}`;
    return verdict(ErrorCode.PERMISSION_DENIED, Execution.NOT_STARTED, message);
  }
  // gRPC uses RESOURCE_EXHAUSTED after a call has run too, so only two forms of it count: the
  // sidecar's receive limit (this client has none), and the sidecar's own, which names a code.
  const overLimit =
    code === status.RESOURCE_EXHAUSTED &&
    (details.includes("Received message larger") || Object.hasOwn(ErrorCode, details.split(":")[0]!));
  const refused = overLimit || code === status.INVALID_ARGUMENT || code === status.UNIMPLEMENTED;
  return refused ? new RequestRefused(code, details) : undefined;
}

/** Writes a verdict for the model, in the sidecar's form. */
export function content({ code, message, execution, nextAction }: ToolError): string {
  const next = execution === Execution.UNKNOWN ? MAY_HAVE_RUN : ADVICE[nextAction];
  return JSON.stringify({ error: { code: ErrorCode[code], message, next } });
}

function verdict(code: keyof typeof MEANINGS, execution: Execution, message: string, cause?: string): ToolError {
  return new ToolError(create(ToolErrorSchema, { code, execution, message, ...MEANINGS[code] }), cause);
}
