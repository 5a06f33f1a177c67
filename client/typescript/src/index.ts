export { Client } from "./client.js";
export { RequestRefused, ToolError } from "./errors.js";
export { ErrorCode, Execution, Fault, NextAction, type Violation } from "./gen/toolcar/v1/errors_pb.js";
export type { Repair, ToolInfo } from "./gen/toolcar/v1/service_pb.js";
export { Outcome } from "./outcome.js";
export type * from "./types.js";
