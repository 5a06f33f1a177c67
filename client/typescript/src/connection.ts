/** The caller's side of a request: which way it goes, and how long it waits. */

import {
  type DescMessage,
  type DescMethodUnary,
  type MessageInitShape,
  type MessageShape,
  create,
  toBinary,
} from "@bufbuild/protobuf";
import type { ClientUnaryCall, StatusObject } from "@grpc/grpc-js";
import { Channel } from "./channel.js";
import { traceContext } from "./encoding.js";
import { Execution } from "./gen/toolcar/v1/errors_pb.js";
import { type CallToolRequest, type CallToolResponse, ToolService } from "./gen/toolcar/v1/service_pb.js";
import { onAbort } from "./signals.js";
import { type Job, MAX_FRAME_BYTES, type Reply, Stream } from "./stream.js";
import type { ClientOptions } from "./types.js";
import * as verdicts from "./verdicts.js";

export class Connection {
  readonly #address: string;
  readonly #options: ClientOptions;
  readonly #channel: Channel;
  readonly #rpcs = new Set<Stream | ClientUnaryCall>();
  #current: Stream | undefined;
  #closed = false;

  constructor(address: string, options: ClientOptions) {
    this.#address = address;
    this.#options = options;
    this.#channel = new Channel(address, options.credentials);
  }

  /** Puts a call on the shared stream, unless it is so large that it would hold the others up. */
  async call(request: CallToolRequest, signal?: AbortSignal): Promise<CallToolResponse> {
    const bytes = toBinary(ToolService.method.callTool.input, request);
    if (bytes.length > MAX_FRAME_BYTES) return this.unary(ToolService.method.callTool, request, signal);
    return (await this.#answer(await this.#token(), bytes, signal))!;
  }

  /**
   * Makes an rpc of its own, but only once the sidecar has accepted the stream: a request that is
   * held back while the sidecar is away is known not to have run.
   */
  async unary<In extends DescMessage, Out extends DescMessage>(
    method: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
    signal?: AbortSignal,
  ): Promise<MessageShape<Out>> {
    const [bytes, headers] = [toBinary(method.input, create(method.input, request)), traceContext()];
    const token = await this.#token();
    await this.#answer(token, undefined, signal);
    this.#checkWanted(signal);
    return new Promise((resolve, reject) => {
      const rpc = this.#channel.unary(method, bytes, token, headers, (error, response) => {
        this.#rpcs.delete(rpc);
        forget();
        if (!error) resolve(response as MessageShape<Out>);
        else reject(signal?.aborted ? signal.reason : (verdicts.refusal(error) ?? this.#lost(error)));
      });
      const forget = onAbort(signal, () => rpc.cancel());
      this.#rpcs.add(rpc);
    });
  }

  close(): void {
    this.#closed = true;
    for (const rpc of this.#rpcs) rpc.cancel();
    this.#channel.close();
  }

  /**
   * Returns the answer to a request, or with none, returns once the sidecar is there.
   * It moves on to a new stream only while the request has never been written.
   */
  async #answer(token: string, request?: Uint8Array, signal?: AbortSignal): Promise<CallToolResponse | undefined> {
    const expires = performance.now() + (this.#options.connectTimeoutMs ?? 2000);
    this.#checkWanted(signal);
    for (let cause: string | undefined; ; ) {
      const reply = await this.#submit(this.#stream(token), request, expires, signal);
      if (reply.kind === "answered") return reply.response;
      if (reply.kind === "aborted") throw signal?.reason;
      if (reply.kind === "refused") throw verdicts.refusal(reply.status);
      if (reply.kind === "lost") throw this.#lost(reply.status);
      this.#checkWanted(signal);
      cause = reply.status?.details ?? cause;
      if (performance.now() >= expires) throw verdicts.unreachable(this.#address, cause);
    }
  }

  #submit(stream: Stream, request: Uint8Array | undefined, expires: number, signal?: AbortSignal): Promise<Reply> {
    return new Promise((resolve) => {
      const settle = (reply: Reply) => {
        clearTimeout(timer);
        forget();
        resolve(reply);
      };
      const job: Job = { request, settle, id: 0 };
      const forget = onAbort(signal, () => stream.abort(job));
      // A timer of over 2^31 ms would fire at once.
      const left = () => Math.min(Math.max(expires - performance.now(), 0), 2 ** 31 - 1);
      const timer = stream.accepted ? undefined : setTimeout(() => stream.expire(job), left());
      stream.add(job);
    });
  }

  #stream(token: string): Stream {
    if (this.#current?.token === token && !this.#current.retired) return this.#current;
    this.#current?.retire();
    const stream: Stream = new Stream(this.#channel.stream(token), token, () => this.#rpcs.delete(stream));
    this.#rpcs.add(stream);
    return (this.#current = stream);
  }

  async #token(): Promise<string> {
    const source = this.#options.token ?? "";
    const token = typeof source === "function" ? await source() : source;
    // grpc-js's own error would quote the token.
    if (typeof token === "string" && /^[ -~]*$/.test(token)) return token;
    throw new TypeError("The token must be printable ASCII. Does it end with a newline?");
  }

  #checkWanted(signal?: AbortSignal): void {
    signal?.throwIfAborted();
    if (this.#closed) throw verdicts.closed(Execution.NOT_STARTED);
  }

  #lost({ details }: StatusObject): Error {
    return this.#closed ? verdicts.closed(Execution.UNKNOWN) : verdicts.broken(this.#address, details);
  }
}
