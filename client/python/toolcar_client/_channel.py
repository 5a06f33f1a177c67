"""The gRPC channel, its settings, and the sidecar's rpcs on it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import grpc
from google.protobuf.message import Message

from toolcar.v1 import context_pb2
from toolcar.v1 import service_pb2 as pb

_SERVICE = "/toolcar.v1.ToolService"
_CONTEXT_SERVICE = "/toolcar.v1.ContextService"
_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    # A restarted sidecar is found within a moment. gRPC's own back-off grows to two minutes.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 250,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.use_local_subchannel_pool": 1,
    # A dead peer is noticed within 25 s. The sidecar permits a ping every 10 s.
    "grpc.keepalive_time_ms": 15_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    # A retry policy published in DNS could repeat a call that has run.
    "grpc.service_config_disable_resolution": 1,
    # The application's `https_proxy` is meant for the internet, not for its sidecar.
    "grpc.enable_http_proxy": 0,
}


class Channel:
    """Dials on first use, so that a client may be made at import, before a server forks."""

    def __init__(self, address: str, credentials: grpc.ChannelCredentials | None) -> None:
        if not re.fullmatch(r"unix:.+|[^/]+:\d+", address):
            raise ValueError(f"The address {address!r} is neither HOST:PORT nor unix:PATH.")
        self.address = address
        self._credentials = credentials
        self._channel: grpc.Channel | None = None

    def stream(self, frames: Iterator[pb.StreamCallsRequest], token: str | None) -> Any:
        start = self._dial().stream_stream(
            f"{_SERVICE}/StreamCalls",
            pb.StreamCallsRequest.SerializeToString,
            pb.StreamCallsResponse.FromString,
        )
        return start(frames, metadata=_metadata(token, {}), wait_for_ready=True)

    def unary(
        self, method: str, request: Message, token: str | None, headers: Mapping[str, str]
    ) -> "grpc.Future[Any]":
        is_context = request.DESCRIPTOR.file is context_pb2.DESCRIPTOR
        service, messages = (_CONTEXT_SERVICE, context_pb2) if is_context else (_SERVICE, pb)
        start = self._dial().unary_unary(
            f"{service}/{method}",
            type(request).SerializeToString,
            getattr(messages, f"{method}Response").FromString,
        )
        return start.future(request, metadata=_metadata(token, headers))

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()

    def _dial(self) -> grpc.Channel:
        if self._channel is None:
            options = list(_OPTIONS.items())
            if self._credentials is None:
                self._channel = grpc.insecure_channel(self.address, options)
            else:
                self._channel = grpc.secure_channel(self.address, self._credentials, options)
        return self._channel


def _metadata(token: str | None, headers: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    if not token:
        return tuple(headers.items())
    if not (token.isascii() and token.isprintable()):
        # grpcio's own error would quote the token.
        raise ValueError("The token must be printable ASCII. Does it end with a newline?")
    return (*headers.items(), ("authorization", f"Bearer {token}"))
