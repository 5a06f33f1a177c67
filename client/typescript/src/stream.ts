/**
 * One StreamCalls rpc and its books. A job leaves once, with its reply. Nothing moves from `sent`
 * to `waiting`, so no call can be sent twice.
 */

import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { StatusObject } from "@grpc/grpc-js";
import type { Rpc } from "./channel.js";
import type { CallToolResponse, StreamCallsResponse } from "./gen/toolcar/v1/service_pb.js";
import { refusal } from "./verdicts.js";

const MAX_FRAME_CALLS = 128;
// A larger call gets an rpc of its own. A frame is closed once it is past this size, so it stays
// near 2 MiB at most, well under gRPC's usual receive limit of 4 MiB.
export const MAX_FRAME_BYTES = 1024 * 1024;
// The pause between a stream that could not be opened and the next try.
const RETRY_MS = 50;
// An open stream keeps the process alive, so an unused one is closed.
const IDLE_MS = 1000;
// Field numbers of StreamCallsRequest and its Call, which are written around encoded requests.
const [CALLS, CANCEL, ID, REQUEST] = [1, 2, 1, 2];

export type Reply =
  | { kind: "answered"; response?: CallToolResponse }
  | { kind: "aborted" }
  | { kind: "refused"; status: StatusObject }
  | { kind: "lost"; status: StatusObject }
  | { kind: "unsent"; status?: StatusObject };

export interface Job {
  /** An encoded CallToolRequest. A job without one only waits for the stream to be accepted. */
  request: Uint8Array | undefined;
  settle(reply: Reply): void;
  id: number;
}

export class Stream {
  readonly token: string;
  /** The sidecar has accepted the credentials, so calls may be written. */
  accepted = false;
  /** It takes no new jobs, and hangs up when it has none. */
  retired = false;

  readonly #rpc: Rpc;
  readonly #waiting = new Set<Job>();
  readonly #sent = new Map<number, Job>();
  readonly #idle = setTimeout(() => this.#isEmpty() && this.retire(), IDLE_MS).unref();
  readonly #cancels: number[] = [];
  #lastId = 0;
  #writing = false;
  #heard = false;
  #over = false;

  constructor(rpc: Rpc, token: string, onEnd: () => void) {
    this.#rpc = rpc;
    this.token = token;
    rpc.on("metadata", () => {
      this.accepted = true;
      this.#review();
    });
    rpc.on("data", (frame) => this.#receive(frame));
    rpc.on("error", () => {}); // "status" says the same.
    rpc.on("status", (status) => {
      this.#over = true; // What still waits is known not to have been sent.
      const pause = this.accepted || refusal(status) ? 0 : RETRY_MS;
      const end = () => setTimeout(() => (this.#end(status), onEnd()), pause);
      // The status can overtake results that are still buffered.
      if (rpc.readableEnded) end();
      else rpc.once("end", end);
    });
  }

  add(job: Job): void {
    this.#waiting.add(job);
    this.#review();
  }

  /** Forgets a job, and tells the sidecar if it has it. */
  abort(job: Job): void {
    if (this.#sent.delete(job.id)) this.#cancels.push(job.id);
    this.#waiting.delete(job);
    job.settle({ kind: "aborted" });
    this.#review();
  }

  /** Hands a job back if the stream has still not been accepted. */
  expire(job: Job): void {
    if (!this.accepted && this.#waiting.delete(job)) job.settle({ kind: "unsent" });
    this.#review();
  }

  retire(): void {
    this.retired = true;
    this.#review();
  }

  cancel(): void {
    this.#rpc.cancel();
  }

  #isEmpty(): boolean {
    return this.#waiting.size === 0 && this.#sent.size === 0;
  }

  /** Acts on whatever has changed. */
  #review(): void {
    if (this.#isEmpty()) {
      if (this.retired) return this.cancel();
      this.#idle.refresh();
    }
    if (this.accepted && !this.#writing && (this.#waiting.size > 0 || this.#cancels.length > 0)) {
      this.#writing = true;
      // The sidecar pays by the frame, so let this turn of the event loop add its calls.
      setImmediate(() => this.#write());
    }
  }

  #write(): void {
    if (this.#over) return;
    const frame = this.#take();
    const written = () => {
      this.#writing = false;
      this.#review();
    };
    if (frame.length > 0) this.#rpc.write(frame, written);
    else written();
  }

  #take(): Uint8Array {
    const frame = new BinaryWriter();
    let [calls, size] = [0, 0];
    for (const job of this.#waiting) {
      this.#waiting.delete(job);
      if (!job.request) {
        job.settle({ kind: "answered" });
        continue;
      }
      this.#sent.set((job.id = ++this.#lastId), job);
      frame.tag(CALLS, WireType.LengthDelimited).fork().tag(ID, WireType.Varint).uint64(job.id);
      frame.tag(REQUEST, WireType.LengthDelimited).bytes(job.request).join();
      if (++calls === MAX_FRAME_CALLS || (size += job.request.length) >= MAX_FRAME_BYTES) break;
    }
    for (const id of this.#cancels.splice(0)) frame.tag(CANCEL, WireType.Varint).uint64(id);
    return frame.finish();
  }

  /** Answers the frame's jobs. Results of aborted jobs are dropped. */
  #receive({ results, draining }: StreamCallsResponse): void {
    this.#heard = true;
    if (draining) this.#turnAway({ kind: "unsent" });
    for (const { id, response } of results) {
      this.#sent.get(Number(id))?.settle({ kind: "answered", response });
      this.#sent.delete(Number(id));
    }
    this.#review();
  }

  #end(status: StatusObject): void {
    const refused = !this.#heard && refusal(status) !== undefined;
    clearTimeout(this.#idle);
    this.#turnAway({ kind: refused ? "refused" : "unsent", status });
    for (const job of this.#sent.values()) job.settle({ kind: refused ? "refused" : "lost", status });
    this.#sent.clear();
  }

  #turnAway(reply: Reply): void {
    this.retired = true;
    for (const job of this.#waiting) job.settle(reply);
    this.#waiting.clear();
  }
}
