"""`kind = "openapi"`: the selected operations of a spec, sent to `base_url`."""

import asyncio
import re
from urllib.parse import unquote, urlsplit

from toolcar.contracts.json_schema import JsonSchemaContract
from toolcar.contracts.openapi.inputs import Supplied, api_keys, read_inputs
from toolcar.contracts.openapi.operations import Operation, list_operations
from toolcar.contracts.openapi.outputs import UnknownField, read_outputs
from toolcar.contracts.openapi.plans import ReplyPlan, Routes
from toolcar.contracts.openapi.schemas import RequestRewriter, ResponseRewriter
from toolcar.contracts.openapi.spec import MALFORMED, Spec, Unsupported
from toolcar.contracts.openapi.subtypes import spell_out_subtypes
from toolcar.core import log
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.executors.openapi.api import Api
from toolcar.executors.openapi.executor import OpenApiExecutor
from toolcar.executors.openapi.replies import ReplyReader
from toolcar.folder.config import did_you_mean
from toolcar.folder.upstreams.openapi_settings import Settings, open_api, secrets_in
from toolcar.folder.upstreams.upstream import Upstream
from toolcar.shaping.allowlist import fields_schema

_MAX_CONCURRENCY = 128


async def load(upstream: Upstream) -> list[Tool]:
    settings = upstream.settings(Settings)
    if not re.fullmatch(r"[\w.-]*", settings.prefix):
        raise SetupError(f'{upstream.place("prefix")}: write a plain word, such as "shop_".')
    api = open_api(upstream, settings)
    return await asyncio.to_thread(lambda: _ToolMaker(upstream, settings, api).tools())


class _ToolMaker:
    def __init__(self, upstream: Upstream, settings: Settings, api: Api) -> None:
        if "://" in settings.spec:
            raise SetupError(f"{upstream.place('spec')}: `spec` is a file. Download it first.")
        self._upstream, self._settings, self._api = upstream, settings, api
        self._spec = Spec(settings.spec, lambda path: upstream.read_file(path, "spec"))
        spell_out_subtypes(self._spec)
        self._requests, self._responses = RequestRewriter(self._spec), ResponseRewriter(self._spec)
        base = unquote(urlsplit(settings.base_url).path)
        self._routes = Routes(base, tuple(self._spec.root["paths"]))
        keys = api_keys(self._spec)
        self._secrets = secrets_in(settings, {name for _, name in keys})
        keys |= {("header", name.lower()) for name in settings.headers}
        keys |= {("query", name.lower()) for name in settings.query}
        self._supplied = Supplied(
            keys, settings.arguments, settings.from_context, settings.allow_slashes
        )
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
        for setting in ("arguments", "from_context", "allow_slashes"):
            for name in set(getattr(self._settings, setting)) - self._supplied.used:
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
            input_schema, request = read_inputs(
                operation, self._requests, self._supplied, self._routes
            )
            output_schema, reply, by_status = read_outputs(operation, self._responses, fields)
            contract = JsonSchemaContract(input_schema, output_schema, keeps_digits=True)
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
