"""The table of an OpenAPI upstream, and the connection that it describes."""

import base64
import ssl
from typing import Any

from msgspec import Struct
from yarl import URL

from toolcar.contracts.openapi.inputs import HEADER_NAME
from toolcar.contracts.openapi.plans import PLACEHOLDER
from toolcar.core.failure import SetupError
from toolcar.executors.openapi.api import Api
from toolcar.executors.openapi.credentials import Credential, credentials_in
from toolcar.executors.openapi.styles import escape
from toolcar.folder.upstreams.upstream import Upstream


class BasicAuth(Struct, forbid_unknown_fields=True):
    username: str
    password: str = ""


class Settings(Struct, forbid_unknown_fields=True):
    spec: str
    base_url: str
    operations: list[str] | None = None
    prefix: str = ""
    headers: dict[str, str] = {}
    query: dict[str, str | int | bool] = {}
    basic_auth: BasicAuth | None = None
    ca_file: str = ""
    arguments: dict[str, Any] = {}
    from_context: dict[str, str] = {}
    allow_slashes: list[str] = []


def open_api(upstream: Upstream, settings: Settings) -> Api:
    """It is closed with the upstream's other resources. Raises SetupError."""
    api = Api(
        _base_url(upstream, settings),
        _headers(upstream, settings),
        [f"{escape(key)}={escape(value)}" for key, value in settings.query.items()],
        _tls(upstream, settings),
        upstream.limits.max_result_bytes,
    )
    upstream.resources.push_async_callback(api.close)
    return api


def secrets_in(settings: Settings, key_names: set[str]) -> tuple[Credential, ...]:
    parameters = [*settings.headers.items(), *((k, str(v)) for k, v in settings.query.items())]
    found = list(credentials_in(parameters, settings.arguments, key_names))
    if auth := settings.basic_auth:
        found.append(Credential(_basic_token(auth), "Basic "))
        found.append(Credential(auth.password or auth.username, f"{auth.username}:"))
    return tuple(found)


def _base_url(upstream: Upstream, settings: Settings) -> URL:
    try:
        url = URL(settings.base_url.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.query_string or url.fragment:
        problem = "write a URL such as https://api.example.com/v1, without a query"
    elif url.user or url.password:
        problem = "move the user and password to `basic_auth`"
    elif PLACEHOLDER.search(settings.base_url):
        problem = "put a value in the place of each {variable} of the spec's server"
    else:
        return url
    raise SetupError(f"{upstream.place('base_url')}: {problem}.")


def _headers(upstream: Upstream, settings: Settings) -> dict[str, str]:
    for name, value in settings.headers.items():
        if not HEADER_NAME.fullmatch(name) or not value.isprintable():
            place = upstream.place("headers")
            raise SetupError(f"{place}: `{name}` needs a plain name and one line of text.")
    if auth := settings.basic_auth:
        return {**settings.headers, "Authorization": f"Basic {_basic_token(auth)}"}
    return settings.headers


def _tls(upstream: Upstream, settings: Settings) -> ssl.SSLContext | None:
    if not settings.ca_file:
        return None
    content = upstream.read_file(settings.ca_file, "ca_file")
    try:
        return ssl.create_default_context(cadata=content.decode("ascii", "ignore") or "empty")
    except (ssl.SSLError, ValueError):
        raise SetupError(f"{upstream.place('ca_file')}: it holds no PEM certificate.") from None


def _basic_token(auth: BasicAuth) -> str:
    return base64.b64encode(f"{auth.username}:{auth.password}".encode()).decode()
