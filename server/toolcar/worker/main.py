"""A worker's life: import one module, then run its calls until the front lets go."""

import contextlib
import faulthandler
import os
import signal
import socket
import time
from typing import Any

from toolcar.core import redaction
from toolcar.core.failure import SetupError
from toolcar.worker import awaiting, importing, printing, reporting
from toolcar.worker.channel import Channel
from toolcar.worker.concurrent import ConcurrentCalls
from toolcar.worker.handlers import Handler, bind, summarise
from toolcar.worker.tracing import prepare_tracing

INTERRUPT = signal.SIGUSR2


class Interrupted(BaseException):
    """Raised inside a blocking tool at its deadline, so that its `finally` blocks run."""


def serve(connection: socket.socket) -> None:
    channel = Channel(connection)
    faulthandler.enable()
    reporting.install_hooks()
    printing.install()
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            handlers = _load(channel)
        except SetupError as error:
            channel.send("broken", str(error))
            # Wait to be let go, or the news of the exit could overtake the reason.
            channel.receive()
            return
        signal.signal(INTERRUPT, _interrupt)
        try:
            _run_calls(channel, handlers)
        except Interrupted:
            # At once and without exit handlers: nothing more of this call may happen.
            os._exit(0)


def _load(channel: Channel) -> dict[str, Handler]:
    _, module = channel.receive()
    redaction.show_values = module["show_values"]
    for name in module["secret_variables"]:
        os.environ.pop(name, None)
    registrations = importing.import_tools(module["root"], module["file"], module["sources"])
    printing.end_line()
    prepare_tracing()
    channel.send("loaded", [summarise(registration) for registration in registrations])
    _, plans, check_all = channel.receive()
    handlers = bind(registrations, plans, module["file"], module["max_result_bytes"], check_all)
    channel.send("ready", {key: handler.binding.schemas for key, handler in handlers.items()})
    return handlers


def _run_calls(channel: Channel, handlers: dict[str, Handler]) -> None:
    while True:
        awaiting.run_leftovers_until_called(channel)
        _, calls, start_by = message = channel.receive()
        if handlers[calls[0][1]].is_async:
            # From here on the front sends this worker async calls alone.
            channel.received.appendleft(message)
            return ConcurrentCalls(channel, handlers).run()
        for position, (call, key, arguments, trace) in enumerate(calls):
            began = time.monotonic()
            if position and began > start_by:
                channel.send("returned", call, None, 0)
                break
            answer: tuple[str, int, Any]
            try:
                handler = handlers[key]
                printing.tool = handler.name
                answer = "result", call, handler.run(arguments, trace)
            except Interrupted:
                raise
            except BaseException as error:
                answer = "failure", call, reporting.failure_fields(error)
            printing.end_line()
            channel.send(*answer, time.monotonic() - began)


def _interrupt(*_: object) -> None:
    raise Interrupted
