"""What the kinds of binding share."""

import inspect
import keyword
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter
from typing import Any

from toolcar.core.failure import SetupError
from toolcar.shaping import Shaper

# A function's positional and keyword arguments.
Arguments = tuple[Sequence[Any], Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Binding:
    # Takes the valid arguments as JSON.
    arguments: Callable[[bytes], Arguments]
    # None if the function returns finished bytes.
    shape: Shaper | None
    # What only the signature could tell: "input_schema", "output_schema", "description", "rules".
    schemas: Mapping[str, Any] = field(default_factory=dict)


def parameters_of(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """Those that a call fills. What a `partial` has filled already is not the model's to set."""
    if sys.version_info >= (3, 14):  # It would evaluate hints that only a type checker can.
        from annotationlib import Format

        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        signature = inspect.signature(function)
    filled = function.keywords if isinstance(function, partial) else ()
    return {n: p for n, p in signature.parameters.items() if n not in filled}


def field_name(parameter: str) -> str:
    """`from_` stands for `from`."""
    return (
        parameter[:-1] if parameter[-1] == "_" and keyword.iskeyword(parameter[:-1]) else parameter
    )


def definition_of(function: Any) -> Any:
    """The function that has the type hints and docstring, behind a `partial` or an object."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return definition_of(function.func)
    is_object = not (inspect.isroutine(function) or inspect.isclass(function))
    return function.__call__ if is_object and callable(function) else function


def whole_caller(function: Callable[..., Any]) -> Callable[[Any], Arguments]:
    """How to pass the whole request to a function of one parameter."""
    (parameter,) = parameters_of(function).values()
    if parameter.kind is Parameter.KEYWORD_ONLY:
        return lambda request: ((), {parameter.name: request})
    return lambda request: ((request,), {})


def annotation_of(function: Callable[..., Any], name: str) -> Any:
    """One parameter's annotation, resolved, so that an unresolvable other one does no harm."""
    annotation = parameters_of(function)[name].annotation
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, getattr(definition_of(function), "__globals__", {}))
    except (NameError, AttributeError, SyntaxError, TypeError):
        return Parameter.empty


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    return any(p.kind is Parameter.VAR_KEYWORD for p in parameters_of(function).values())


def keyword_caller(
    function: Callable[..., Any], fields: Collection[str]
) -> Callable[[dict[str, Any]], Arguments]:
    """Check that a function can take these fields, and return how to pass them."""
    named = {
        name: parameter
        for name, parameter in parameters_of(function).items()
        if parameter.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    }
    renamed = {
        name: f"{name}_" for name in fields if keyword.iskeyword(name) and f"{name}_" in named
    }
    wanted = [renamed.get(name, name) for name in fields]
    mistakes = [
        f"parameter `{name}` is not a field of the contract; remove it, or give it a default"
        for name, parameter in named.items()
        if name not in wanted and parameter.default is Parameter.empty
    ]
    mistakes += [
        f"parameter `{name}` is positional-only; remove the `/`"
        for name, parameter in named.items()
        if name in wanted and parameter.kind is Parameter.POSITIONAL_ONLY
    ]
    if not takes_any_keyword(function):
        mistakes += [
            f"the contract's field `{name}` has no parameter;"
            f" add `{name}{'_' * keyword.iskeyword(name)}`, or `**arguments`"
            for name in wanted
            if name not in named
        ]
    if mistakes:
        raise SetupError("; ".join(mistakes))
    if renamed:
        return lambda values: ((), {renamed.get(name, name): v for name, v in values.items()})
    return lambda values: ((), values)
