from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter, validators

from toolcar.core.settings import MIB

_POSITIVE = Parameter(validator=validators.Number(gt=0))


@dataclass(frozen=True, kw_only=True)
class ContextSettings:
    handles: Annotated[bool, Parameter(negative="--no-handles")] = True
    """Store what is left out of a result or a history, for the tool `read_result`."""
    result_ttl: Annotated[float, _POSITIVE] = 3600
    """Seconds that an unused stored result or document is kept."""
    max_context_bytes: Annotated[int, _POSITIVE] = 32 * MIB
    """A longer conversation or document is refused."""
