"""Pairs a module's handlers with their contracts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolcar.contracts.json_schema import JsonSchemaContract, normalised
from toolcar.contracts.proto.rpcs import Rpc
from toolcar.core.failure import SetupError
from toolcar.core.tool import Tool
from toolcar.executors.python.module import HandlerInfo, Module
from toolcar.folder.config import Config
from toolcar.folder.declarations import Declaration
from toolcar.reading import Names


@dataclass
class Pairing:
    module: Module
    handler: HandlerInfo
    rpc: Rpc | None
    declaration: Declaration

    @property
    def place(self) -> str:
        return f"{self.module.file}:{self.handler.line}"

    def plan(self, rpcs: Mapping[str, Rpc]) -> dict[str, Any]:
        """What the worker needs to know to call the handler."""
        if self.rpc:
            contract = self.rpc.contract
            return {
                "kind": "proto",
                "input_schema": contract.structure,
                "output_schema": contract.output_schema,
                "input_type": contract.request.type_name,
                "descriptors": contract.descriptors.serialized,
            }
        near = Names(rpcs).suggest(self.handler.key) if rpcs else []
        plan = {
            "kind": "type-hints",
            "output_fields": self.declaration.settings.output_fields,
            "near_rpc": f" (did you mean `{near[0]}`?)" if near else "",
        }
        if (input_schema := self.handler.options.get("input_schema")) is None:
            return plan
        output_schema = self.handler.options.get("output_schema")
        try:
            schemas = (
                normalised(input_schema),
                None if output_schema is None else normalised(output_schema),
            )
            JsonSchemaContract(schemas[0], schemas[1] or {})
        except SetupError as error:
            raise SetupError(f"{self.place}: {error}") from None
        return plan | {
            "kind": "json-schema",
            "input_schema": schemas[0],
            "output_schema": schemas[1],
        }

    def tool(self, learnt: Mapping[str, Any]) -> Tool:
        """`learnt` is what the worker made of the handler's signature."""
        executor = self.module.executor(self.handler.key)
        description = learnt.get("description", self.handler.doc)
        if rpc := self.rpc:
            return self.declaration.tool(
                rpc.contract, executor, description, rpc=rpc.path, reasons=rpc.reasons
            )
        try:
            contract = JsonSchemaContract(learnt["input_schema"], learnt["output_schema"])
        except SetupError as error:
            raise SetupError(f"{self.place}: {error}") from None
        return self.declaration.tool(contract, executor, description)


def pair(module: Module, handler: HandlerInfo, rpcs: Mapping[str, Rpc], config: Config) -> Pairing:
    place = f"{module.file}:{handler.line}"
    options = dict(handler.options)
    schemas = {key: options.pop(key) for key in ("input_schema", "output_schema") if key in options}
    rpc = rpcs.get(handler.key) or rpcs.get(handler.function)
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
    return Pairing(module, handler, rpc, declaration)
