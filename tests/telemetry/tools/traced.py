import asyncio
import os

from opentelemetry import trace

from toolcar import tool

tracer = trace.get_tracer(__name__)


@tool(timeout=30)
def echo(text: str) -> str:
    with tracer.start_as_current_span("inside"):
        return text


@tool(timeout=30)
async def echo_async(text: str) -> str:
    await asyncio.sleep(0.01)
    with tracer.start_as_current_span("inside"):
        return text


@tool(timeout=30)
def fail(text: str) -> str:
    with tracer.start_as_current_span("inside"):
        raise ValueError(text)


@tool(timeout=30)
def traced_variables() -> list[str]:
    return list(os.environ)
