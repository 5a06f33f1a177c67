"""Joins each `@tool` function to its contract."""

import inspect
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import CoroutineType
from typing import Any

import jiter

from toolcar.api import Registration
from toolcar.core import redaction
from toolcar.core.codes import FINISHED, ErrorCode
from toolcar.core.failure import Failure, SetupError
from toolcar.shaping import BadResult, dump
from toolcar.shaping.complaints import is_only_an_error
from toolcar.worker import awaiting, bindings
from toolcar.worker.bindings.binding import definition_of, parameters_of
from toolcar.worker.reporting import setup_exception_text
from toolcar.worker.tracing import continue_trace

# The W3C `traceparent` and `tracestate` of the call.
Trace = tuple[str, str]

# Enough to have loaded the libraries that binding needs, so that no call waits for those.
_BOUND_AT_ONCE = 20
# Any of these could pass for a record without fields.
_SUSPECT = (BaseException, type, CoroutineType)


@dataclass(frozen=True, slots=True)
class Handler:
    # The tool's, to tag what it prints.
    name: str
    function: Callable[..., Any]
    is_async: bool
    binding: bindings.Binding
    max_result_bytes: int

    def run(self, arguments: bytes, trace: Trace) -> bytes:
        with continue_trace(*trace):
            positional, named = self.binding.arguments(arguments)
            return self._shape(awaiting.settled(self.function(*positional, **named)))

    async def run_async(self, arguments: bytes, trace: Trace) -> bytes:
        with continue_trace(*trace):
            positional, named = self.binding.arguments(arguments)
            return self._shape(await self.function(*positional, **named))

    def _shape(self, result: Any) -> bytes:
        if self.binding.shape is None:
            return bytes(result)
        if isinstance(result, _SUSPECT):
            _check_is_a_result(result)
        try:
            shaped = self.binding.shape(result)
            if is_only_an_error(result, shaped):
                raise BadResult("is only an undeclared error; raise ToolError, or declare it")
            return dump(shaped, self.max_result_bytes)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            if inspect.isgenerator(result):  # The handler's own code was still running.
                raise
            log = redaction.describe(error)
            raise Failure(ErrorCode.INVALID_OUTPUT, execution=FINISHED, log=log) from None


def _check_is_a_result(result: Any) -> None:
    if isinstance(result, BaseException):  # `return` for `raise`, which has only one reading
        raise result
    if isinstance(result, CoroutineType):
        result.close()
        raise BadResult("is a coroutine; await it")
    if issubclass(result, BaseException):
        raise BadResult(f"is the class {result.__name__}; raise an instance of it")


def summarise(registration: Registration) -> dict[str, Any]:
    """What the front needs to know of a handler, as plain values."""
    function = registration.function
    return {
        "key": _key(registration),
        "function": _function_name(function),
        "line": registration.line,
        "is_async": _is_async(function),
        "doc": inspect.getdoc(definition_of(function)) or "",
        "parameters": _parameter_names(function),
        "options": _options_json(registration),
    }


class Handlers(dict[str, Handler]):
    """A module's handlers. Each is bound to its contract when it is first looked up."""

    def __init__(self, binders: dict[str, Callable[[], Handler]]) -> None:
        self._binders = binders

    def __missing__(self, key: str) -> Handler:
        return self.setdefault(key, self._binders.pop(key)())


def bind(
    registrations: Sequence[Registration],
    plans: Mapping[str, Mapping[str, Any]],
    file: str,
    max_result_bytes: int,
    check_all: bool,
) -> dict[str, Handler]:
    """One worker checks all of a large module's handlers, so that the others start quickly."""
    if not file:
        job = bindings.Binding(lambda job: ((job,), {}), shape=None)
        return {"job": Handler("", _run_job, False, job, max_result_bytes)}
    functions = {_key(registration): registration.function for registration in registrations}
    handlers = Handlers(
        {key: partial(_bound, f, plans[key], max_result_bytes) for key, f in functions.items()}
    )
    mistakes = []
    for registration in registrations[: None if check_all else _BOUND_AT_ONCE]:
        key = _key(registration)
        try:
            handlers[key]
        except SetupError as error:
            mistakes.append(f"{registration.place}: {key}: {error}{_wraps_hint(functions[key])}")
        except Exception as error:  # Type hints and Pydantic's hooks are the user's code.
            mistakes.append(
                f"{registration.place}: {key}: reading its signature raised"
                f" {setup_exception_text(error)}"
            )
    if mistakes:
        raise SetupError("\n".join(mistakes))
    return handlers


def _bound(function: Callable[..., Any], plan: Mapping[str, Any], max_result_bytes: int) -> Handler:
    try:
        _check_callable(function)
        binding = bindings.bind(function, plan)
    except SetupError as error:
        if not (place := plan.get("streaming_rpc")):
            raise
        raise SetupError(
            f"its rpc at {place} streams, and a tool is a unary rpc. Remove `stream` there,"
            f" or make the function a tool by itself: {error}"
        ) from None
    return Handler(plan["name"], function, _is_async(function), binding, max_result_bytes)


def _check_callable(function: Any) -> None:
    first = next(iter(parameters_of(function)), "") if callable(function) else "cls"
    in_class = "." in getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
    if in_class and first in ("self", "cls"):
        raise SetupError(
            "a method needs its object. Remove `@tool`, and below the class write"
            f" `tool(THE_OBJECT.{_function_name(function)})`."
        )
    if inspect.isasyncgenfunction(function):
        raise SetupError("a tool gives one result. Return a list in place of `yield`.")


def _wraps_hint(function: Any) -> str:
    """`*args` is the mark of a wrapper that hides its function's name and type hints."""
    parameters = parameters_of(function).values() if _parameter_names(function) else ()
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return " If a decorator stands below `@tool`, have it use `functools.wraps`."
    return ""


def _parameter_names(function: Any) -> list[str]:
    try:
        return list(parameters_of(function))
    except (TypeError, ValueError):  # `bind` reports it.
        return []


def _run_job(job: bytes) -> bytes:
    """Run one of the sidecar's own functions, in a worker that has no module of the user's."""
    function, arguments = pickle.loads(job)
    return pickle.dumps(function(*arguments))


def _key(registration: Registration) -> str:
    return str(registration.options.get("name") or _function_name(registration.function))


def _function_name(function: Any) -> str:
    function = getattr(function, "func", function)  # a `partial`
    return str(getattr(function, "__name__", type(function).__name__))


def _is_async(function: Any) -> bool:
    """Judged by what is called, and not by what that wraps."""
    if isinstance(function, partial):
        return _is_async(function.func)
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def _options_json(registration: Registration) -> bytes:
    try:
        return jiter.to_json(registration.options, fallback=_option_value)
    except (TypeError, ValueError, RecursionError) as error:
        problem = f"an option has no JSON form ({error}). Correct it."
        raise SetupError(f"{registration.place}: {problem}") from None


def _option_value(value: Any) -> Any:
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    return sorted(value) if isinstance(value, set | frozenset) else {"is a": type(value).__name__}
