"""`kind = "openapi"`: the selected operations of a spec, sent to `base_url`."""

import asyncio
import base64
import re
import ssl
from typing import Any

from msgspec import Struct
from yarl import URL

from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.contracts.openapi.inputs import HEADER_NAME, Supplied, api_keys, read_inputs
from toolcar.contracts.openapi.operations import Operation, list_operations
from toolcar.contracts.openapi.outputs import UnknownField, read_outputs
from toolcar.contracts.openapi.plans import PLACEHOLDER, ReplyPlan
from toolcar.contracts.openapi.schemas import RequestRewriter, ResponseRewriter
from toolcar.contracts.openapi.spec import MALFORMED, Spec, Unsupported
from toolcar.contracts.openapi.subtypes import spell_out_subtypes
from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.executors.openapi.api import Api
from toolcar.executors.openapi.credentials import credentials_in, written_forms
from toolcar.executors.openapi.executor import OpenApiExecutor
from toolcar.executors.openapi.replies import ReplyReader
from toolcar.executors.openapi.styles import escape
from toolcar.folder.config import did_you_mean
from toolcar.folder.upstreams.upstream import Upstream
from toolcar.shaping.allowlist import fields_schema

_MAX_CONCURRENCY = 128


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


async def load(upstream: Upstream) -> list[Tool]:
    settings = upstream.settings(Settings)
    if not re.fullmatch(r"[\w.-]*", settings.prefix):
        raise SetupError(f'{upstream.place("prefix")}: write a plain word, such as "shop_".')
    query = [f"{escape(key)}={escape(value)}" for key, value in settings.query.items()]
    api = Api(
        _base_url(upstream, settings),
        _headers(upstream, settings),
        query,
        _tls(upstream, settings),
        upstream.limits.max_result_bytes,
    )
    upstream.resources.push_async_callback(api.close)
    return await asyncio.to_thread(lambda: _Maker(upstream, settings, api).tools())


class _Maker:
    def __init__(self, upstream: Upstream, settings: Settings, api: Api) -> None:
        if "://" in settings.spec:
            raise SetupError(f"{upstream.place('spec')}: `spec` is a file. Download it first.")
        self._upstream, self._settings, self._api = upstream, settings, api
        self._spec = Spec(settings.spec, lambda path: upstream.read_file(path, "spec"))
        spell_out_subtypes(self._spec)
        self._requests, self._responses = RequestRewriter(self._spec), ResponseRewriter(self._spec)
        keys = api_keys(self._spec)
        self._secrets = _secrets(settings, {name for _, name in keys})
        keys |= {("header", name.lower()) for name in settings.headers}
        keys |= {("query", name.lower()) for name in settings.query}
        self._supplied = Supplied(keys, settings.arguments, settings.from_context)
        for name, source in settings.from_context.items():
            if not re.fullmatch(r"(context|claims)\.\S+", source):
                place = upstream.place("from_context")
                raise SetupError(f'{place}: for {name}, write "context.KEY" or "claims.KEY".')

    def tools(self) -> list[Tool]:
        operations, skipped = list_operations(self._spec)
        tools = []
        for operation in self._select(operations):
            try:
                tools.append(self._tool(operation))
            except Unsupported as reason:
                skipped[operation.route] = str(reason)
        for route, why in skipped.items():
            log.warning(
                "operation skipped", upstream=self._upstream.name, operation=route, reason=why
            )
        for setting in ("arguments", "from_context"):
            for name in getattr(self._settings, setting).keys() - self._supplied.used:
                raise SetupError(
                    f"{self._upstream.place(setting)}: no tool of this upstream takes `{name}`."
                    f" {did_you_mean(name, sorted(self._supplied.used))}"
                )
        return tools

    def _select(self, operations: list[Operation]) -> list[Operation]:
        if self._settings.operations is None:
            return [each for each in operations if each.idempotency_level == "NO_SIDE_EFFECTS"]
        chosen = set()
        for entry in self._settings.operations:
            matches = re.compile(".*".join(map(re.escape, entry.split("*")))).fullmatch
            if not (found := {each.name for each in operations if any(map(matches, each.labels))}):
                labels = [label for each in operations for label in each.labels[:2]]
                raise SetupError(
                    f"{self._upstream.place('operations')}: {self._spec.path} has no operation"
                    f" `{entry}`. {did_you_mean(entry, dict.fromkeys(labels))}"
                )
            chosen |= found
        return [each for each in operations if each.name in chosen]

    def _tool(self, operation: Operation) -> Tool:
        upstream = self._upstream
        declaration = upstream.declare(
            self._settings.prefix + operation.name,
            f"{self._spec.path} ({operation.route})",
            {"idempotency_level": operation.idempotency_level, "max_concurrency": _MAX_CONCURRENCY},
        )
        fields, place = declaration.settings.output_fields, declaration.places.get("output_fields")
        try:
            fields_schema(fields or ())
        except SetupError as error:
            raise SetupError(f"{place}: {error}") from None
        try:
            input_schema, request = read_inputs(operation, self._requests, self._supplied)
            output_schema, reply, by_status = read_outputs(operation, self._responses, fields)
            contract = JsonSchemaContract(input_schema, output_schema)
        except UnknownField as error:
            raise SetupError(
                f"{place}: the response of {operation.route} has no `{error.name}` there."
                f" {did_you_mean(error.name, error.known)}"
            ) from None
        except SetupError as error:
            raise Unsupported(str(error)) from None
        except MALFORMED as error:
            raise Unsupported(f"its part of the spec is malformed: {error!r}") from None
        if reply.allowlist is None and not reply.text_types and operation.method == "GET":
            hint = f"set `output_fields` in [tools.{declaration.settings.name}]"
            log.warning("the spec declares no response", operation=operation.route, hint=hint)
        readers = {status: self._reader(plan) for status, plan in by_status.items()}
        executor = OpenApiExecutor(
            self._api, request, reply.accept, self._reader(reply), readers, upstream.offload
        )
        return declaration.tool(contract, executor, operation.description)

    def _reader(self, plan: ReplyPlan) -> ReplyReader:
        return ReplyReader(plan, self._secrets, self._upstream.limits.max_result_bytes)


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


def _secrets(settings: Settings, key_names: set[str]) -> list[str]:
    parameters = [*settings.headers.items(), *((k, str(v)) for k, v in settings.query.items())]
    found = list(credentials_in(parameters, settings.arguments, key_names))
    if auth := settings.basic_auth:
        found += [_basic_token(auth), auth.password or auth.username]
    return written_forms(found)
