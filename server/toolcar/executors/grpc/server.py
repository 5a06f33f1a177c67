"""The connection to one upstream gRPC server."""

import os
from collections.abc import Sequence

import grpc

_READY, _FAILED = grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.TRANSIENT_FAILURE
_MAX_MESSAGE_BYTES = 2**31 - 1


class Server:
    def __init__(
        self,
        address: str,
        credentials: grpc.ChannelCredentials | None,
        metadata: Sequence[tuple[str, str]],
        max_reply_bytes: int,
    ) -> None:
        self.metadata = tuple(metadata)
        options = {
            # Whether a call may be repeated is for toolcar's guards to say.
            "grpc.enable_retries": 0,
            "grpc.service_config_disable_resolution": 1,
            # By default a server that comes back is ignored for up to two minutes.
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 1000,
            "grpc.dns_min_time_between_resolutions_ms": 1000,
            "grpc.use_local_subchannel_pool": 1,
            # `https_proxy` is the way to the internet, and would not find a server in the pod.
            "grpc.enable_http_proxy": int("grpc_proxy" in os.environ),
            "grpc.max_receive_message_length": min(max_reply_bytes, _MAX_MESSAGE_BYTES),
        }
        self.channel = (
            grpc.aio.secure_channel(address, credentials, list(options.items()))
            if credentials
            else grpc.aio.insecure_channel(address, list(options.items()))
        )

    @property
    def connected(self) -> bool:
        return self.channel.get_state() == _READY

    async def connect(self) -> bool:
        """Wait for the outcome of an attempt to connect."""
        while (state := self.channel.get_state(try_to_connect=True)) not in (_READY, _FAILED):
            await self.channel.wait_for_state_change(state)
        return state == _READY

    async def disconnection(self) -> None:
        await self.channel.wait_for_state_change(_READY)

    async def close(self) -> None:
        await self.channel.close(None)
