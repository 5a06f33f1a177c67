"""Pairs a module's handlers with their contracts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolcar.contracts.json_schema import JsonSchemaContract, normalised
from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.failure import SetupError
from toolcar.core.schema import Schema
from toolcar.core.tool import Tool
from toolcar.executors.python.module import HandlerInfo, Module
from toolcar.folder.config import Config
from toolcar.folder.declarations import Declaration
from toolcar.folder.hinted_rules import unenforced

_DEFINING = {"type", "properties", "items", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"}
_DEFINING |= {"additionalProperties", "patternProperties", "prefixItems", "required"}
_NOTES = {"$schema", "title", "description"}


@dataclass
class RpcIndex:
    """By the names that a handler can have: the tool's, or else the rpc's own."""

    unary: Mapping[str, Rpc]
    # The places of the others.
    streaming: Mapping[str, str]


@dataclass
class Pairing:
    module: Module
    handler: HandlerInfo
    rpc: Rpc | None
    declaration: Declaration
    # The place of an rpc that has the handler's name, but cannot be a tool.
    streaming_rpc: str | None

    @property
    def place(self) -> str:
        return f"{self.module.file}:{self.handler.line}"

    def plan(self) -> dict[str, Any]:
        """What the worker needs to know to call the handler."""
        if self.rpc:
            contract = self.rpc.contract
            fields, parameters = contract.structure.get("properties", {}), self.handler.parameters
            may_take_message = len(parameters) == 1 and parameters[0] not in fields
            return {
                "kind": "proto",
                "name": self.declaration.settings.name,
                "input_schema": contract.structure,
                "output_schema": contract.output_schema,
                "input_type": contract.request.type_name,
                # Those of the whole folder, so too large to send to every module.
                "descriptors": contract.descriptors.serialized if may_take_message else b"",
            }
        plan = {
            "kind": "type-hints",
            "name": self.declaration.settings.name,
            "output_fields": self.declaration.settings.output_fields,
            "streaming_rpc": self.streaming_rpc,
        }
        if (input_schema := self.handler.options.get("input_schema")) is None:
            return plan
        output_schema = self.handler.options.get("output_schema")
        schemas = {"input_schema": input_schema, "output_schema": output_schema}
        for setting, schema in schemas.items():
            if schema is not None and not _is_schema(schema):
                raise SetupError(
                    f'{self.place}: `{setting}` must be a JSON Schema, such as {{"type": "object",'
                    ' "properties": {...}}. Of a whole definition, pass only its `parameters`;'
                    " use a Pydantic model as a type hint."
                )
        # The worker takes the schemas apart, so they must be known to be valid.
        self._contract(input_schema, output_schema or {})
        return plan | {"kind": "json-schema"} | {k: normalised(s) for k, s in schemas.items()}

    def tool(self, learnt: Mapping[str, Any]) -> Tool:
        """`learnt` is what the worker made of the handler's signature."""
        executor = self.module.executor(self.handler.key)
        description = learnt.get("description", self.handler.doc)
        if rules := learnt.get("rules"):
            schema = self.rpc.contract.whole_schema if self.rpc else learnt["input_schema"]
            if mistakes := list(unenforced(rules, schema)):
                raise SetupError(
                    "\n".join(f"{self.place}: {self.handler.key}: {m}" for m in mistakes)
                )
        if rpc := self.rpc:
            return self.declaration.tool(
                rpc.contract, executor, description, rpc=rpc.path, reasons=rpc.reasons
            )
        contract = self._contract(learnt["input_schema"], learnt["output_schema"])
        return self.declaration.tool(contract, executor, description)

    def _contract(self, input_schema: Schema, output_schema: Schema) -> JsonSchemaContract:
        try:
            return JsonSchemaContract(input_schema, output_schema)
        except SetupError as error:
            raise SetupError(f"{self.place}: {error}") from None


def _is_schema(schema: Any) -> bool:
    """Unknown keywords are ignored, so any other dict would be a schema that allows everything."""
    if not isinstance(schema, dict) or {"parameters", "function"} & schema.keys():
        return False
    return schema.keys() <= _NOTES or bool(_DEFINING & schema.keys())


def pair(module: Module, handler: HandlerInfo, rpcs: RpcIndex, config: Config) -> Pairing:
    place = f"{module.file}:{handler.line}"
    options = dict(handler.options)
    schemas = {key: options.pop(key) for key in ("input_schema", "output_schema") if key in options}
    rpc = rpcs.unary.get(handler.key) or rpcs.unary.get(handler.function)
    if schemas and rpc:
        raise SetupError(f"{place}: {rpc.place} is the contract already. Remove `{min(schemas)}`.")
    if schemas and "input_schema" not in schemas:
        raise SetupError(
            f"{place}: `output_schema` needs `input_schema`. Or use a return annotation."
        )
    declaration = Declaration.of(handler.key, rpc.place if rpc else place)
    if rpc:
        declaration.add(rpc.settings, rpc.place)
    declaration.add(options, place)
    declaration.add_config(config)
    streaming = rpcs.streaming.get(handler.key) or rpcs.streaming.get(handler.function)
    return Pairing(module, handler, rpc, declaration, streaming)
