"""Reads YAML as OpenAPI means it: version 1.2, in which `no`, `1:30` and dates are strings."""

import re
from typing import Any, ClassVar

import yaml

from toolcar.core.failure import SetupError

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,999})",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
# JSON has no such types, so each is read as it is written.
_FOREIGN = {
    "binary": yaml.CSafeLoader.construct_yaml_str,
    "timestamp": yaml.CSafeLoader.construct_yaml_str,
    "set": yaml.CSafeLoader.construct_yaml_map,
}
_DEEPEST = 200
_MOST_REPEATED_VALUES = 2_000_000


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{t}", re.compile(rf"({p})\Z")) for t, p in _SCALARS.items()]
    }
    yaml_constructors: ClassVar[Any] = yaml.CSafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{tag}": construct for tag, construct in _FOREIGN.items()
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._merged: set[yaml.Node] = set()

    def flatten_mapping(self, node: Any) -> None:
        """Once merged, a mapping rightly repeats the keys that it overrides."""
        if node not in self._merged:
            self._merged.add(node)
            first: dict[str, Any] = {}
            for key, _ in node.value:
                if first.setdefault(str(key.value), key) is not key and key.value != "<<":
                    problem = f"`{key.value}` comes twice, and one would be lost. Join them."
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            super().flatten_mapping(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        # A key is its own text, so that `200:` and `"200":` are one.
        return {str(key.value): self.construct_object(item, deep) for key, item in node.value}


def parse_yaml(path: str, text: str) -> Any:
    try:
        _check_size(path, text)
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise SetupError(f"{path}:{_line(mark)}: not YAML: {problem}") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise SetupError(f"{path}: a value does not fit its tag, as in `!!int one`") from None


def _check_size(path: str, text: str) -> None:
    """libyaml overflows the stack on deep nesting, and forty aliases can stand for terabytes."""
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(text, _Loader):
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = unclosed.pop()
            sizes[anchor] = values - values_before
        if len(unclosed) > _DEEPEST:
            problem = f"it is nested over {_DEEPEST} deep"
        elif values > 2 * len(text) + _MOST_REPEATED_VALUES:
            problem = f"aliases repeat over {_MOST_REPEATED_VALUES:,} values"
        else:
            continue
        raise SetupError(f"{path}:{_line(event.start_mark)}: {problem}. Use `$ref`.")


def _line(mark: Any) -> int:
    return int(mark.line) + 1 if mark else 1
