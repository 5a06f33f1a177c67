"""A way to the sidecar that can be cut, as when a caller's process is killed."""

import asyncio
import contextlib


@contextlib.asynccontextmanager
async def relay(address):
    """Yields another loopback address for this one, and what cuts its connections."""
    writers = []

    async def pump(reader, writer):
        writers.append(writer)
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.transport.abort()

    async def connect(reader, writer):
        onward_reader, onward_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(pump(reader, onward_writer), pump(onward_reader, writer))

    def cut():
        for writer in writers:
            writer.transport.abort()

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", cut
