"""Reads YAML as OpenAPI means it: version 1.2, in which `no`, `1:30` and dates are strings."""

import re
from typing import Any, ClassVar

import yaml

from toolcar.core.failure import SetupError

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{t}", re.compile(rf"({p})\Z")) for t, p in _SCALARS.items()]
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        # A key is its own text, so that `200:` and `"200":` are one.
        return {str(key.value): self.construct_object(item, deep) for key, item in node.value}


def parse_yaml(path: str, text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise SetupError(f"{path}:{mark.line + 1 if mark else 1}: not YAML: {problem}") from None
