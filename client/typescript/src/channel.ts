/** The gRPC channel, its settings, and rpcs on it. */

import { type DescMethod, type Message, fromBinary } from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";
import { type StreamCallsResponse, StreamCallsResponseSchema, ToolService } from "./gen/toolcar/v1/service_pb.js";

const OPTIONS: grpc.ChannelOptions = {
  "grpc.max_receive_message_length": -1,
  // A restarted sidecar is found within a moment. gRPC's own back-off grows to two minutes.
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 250,
  "grpc.dns_min_time_between_resolutions_ms": 1000,
  "grpc.use_local_subchannel_pool": 1,
  // A dead peer is noticed within 25 s.
  "grpc.keepalive_time_ms": 15_000,
  "grpc.keepalive_timeout_ms": 10_000,
  // A retry policy published in DNS could repeat a call that has run.
  "grpc.service_config_disable_resolution": 1,
  // The application's `https_proxy` is meant for the internet, not for its sidecar.
  "grpc.enable_http_proxy": 0,
};

export type Rpc = grpc.ClientDuplexStream<Uint8Array, StreamCallsResponse>;

/** Requests arrive here encoded, so that one that cannot be fails its caller and not a stream. */
export class Channel {
  readonly #client: grpc.Client;

  constructor(address: string, credentials = grpc.credentials.createInsecure()) {
    if (!/^(unix:.+|[^/]+:\d+)$/.test(address)) {
      throw new TypeError(`The address "${address}" is neither HOST:PORT nor unix:PATH.`);
    }
    this.#client = new grpc.Client(address, credentials, OPTIONS);
  }

  stream(token: string): Rpc {
    const read = (bytes: Buffer) => fromBinary(StreamCallsResponseSchema, bytes);
    return this.#client.makeBidiStreamRequest(path(ToolService.method.streamCalls), buffer, read, metadata(token));
  }

  unary(
    method: DescMethod,
    request: Uint8Array,
    token: string,
    headers: Record<string, string>,
    done: grpc.requestCallback<Message>,
  ): grpc.ClientUnaryCall {
    const read = (bytes: Buffer) => fromBinary(method.output, bytes);
    return this.#client.makeUnaryRequest(path(method), buffer, read, request, metadata(token, headers), done);
  }

  close(): void {
    this.#client.close();
  }
}

function path(method: DescMethod): string {
  return `/${method.parent.typeName}/${method.name}`;
}

function buffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function metadata(token: string, headers: Record<string, string> = {}): grpc.Metadata {
  const all = new grpc.Metadata();
  for (const [name, value] of Object.entries(headers)) all.set(name, value);
  if (token) all.set("authorization", `Bearer ${token}`);
  return all;
}
