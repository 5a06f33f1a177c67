import contextlib


def continue_trace(traceparent: str, tracestate: str) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext()
