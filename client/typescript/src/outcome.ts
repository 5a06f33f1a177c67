import { ToolError } from "./errors.js";
import type { CallToolResponse, Repair } from "./gen/toolcar/v1/service_pb.js";

/** How a call ended. */
export class Outcome<Value = unknown> {
  /** Always the JSON text to hand the model: the result, or `{"error": ...}`. */
  readonly content: string;
  /** Undefined exactly when the call succeeded. */
  readonly error: ToolError | undefined;
  /** What the sidecar mended in the call. */
  readonly repairs: Repair[];
  readonly callId: string;
  readonly #whole: string;

  constructor(response: CallToolResponse, error = response.error && new ToolError(response.error)) {
    this.content = response.content;
    this.error = error;
    this.repairs = response.repairs;
    this.callId = response.callId;
    this.#whole = response.wholeJson || response.content;
  }

  get ok(): boolean {
    return this.error === undefined;
  }

  /**
   * The parsed result, whole even if `content` was shortened. Throws `error` if the call failed.
   * A 64-bit integer past 2^53 is a string; `BigInt(...)` takes both forms.
   */
  get value(): Value {
    if (this.error) throw this.error;
    return JSON.parse(this.#whole);
  }
}
