"""A grpc.aio server that answers inline with fixed bytes: the ceiling for unary calls."""

import sys

import grpc
import uvloop

from toolcar.fronts.grpc.poller import gather_completions


async def answer(request: bytes, context: object) -> bytes:
    return b""


async def serve(port: str) -> None:
    handlers = {"CallTool": grpc.unary_unary_rpc_method_handler(answer)}
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("toolcar.v1.ToolService", handlers)]
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    gather_completions()  # As the sidecar does, or this would be no ceiling.
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
