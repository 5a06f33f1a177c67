"""A misnamed TOOLCAR_* variable must not leave the sidecar open, or its replicas apart."""

import dataclasses
import difflib
import os
import re

from toolcar.app.settings import Settings
from toolcar.core import log
from toolcar.core.failure import SetupError

# Those that Kubernetes sets for a Service, and that of the other commands.
_NOT_MEANT = re.compile(r"(\w+_)?(SERVICE_HOST|PORT)(_\w+)?|ADDRESS")
_GUESSES = {
    **dict.fromkeys(["STATE_URL", "REDIS", "REDIS_URL", "VALKEY", "VALKEY_URL"], "STATE"),
    **dict.fromkeys(["AUTH_TOKEN", "API_TOKEN", "BEARER_TOKEN", "API_KEY"], "TOKEN"),
    **dict.fromkeys(["TLS_CA", "CLIENT_CA"], "TLS_CLIENT_CA"),
}


def check_variables(settings: Settings) -> None:
    groups = [settings, *filter(dataclasses.is_dataclass, vars(settings).values())]
    values = {name.upper(): value for group in groups for name, value in vars(group).items()}
    for variable in os.environ:
        name = variable.removeprefix("TOOLCAR_")
        if name == variable or name in values or name.removeprefix("NO_") in values:
            continue
        near = difflib.get_close_matches(name.upper(), values, 1, 0.88)
        # Beside the real setting, a guess is the user's own variable.
        if name in _GUESSES and values[_GUESSES[name]] is None:
            near = [_GUESSES[name]]
        if near:
            raise SetupError(f"{variable} is not a setting. Did you mean TOOLCAR_{near[0]}?")
        if not _NOT_MEANT.fullmatch(name):
            log.warning("a variable is not a setting", variable=variable)
