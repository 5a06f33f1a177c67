from typing import Any

import grpc

from toolcar.context.assembly import LeanContext
from toolcar.core.call import Identify
from toolcar.pipeline.pipeline import Pipeline

NAME = "toolcar.v1.ContextService"


class ContextService:
    def __init__(self, context: LeanContext, pipeline: Pipeline, identify: Identify | None) -> None:
        pass

    def handlers(self) -> dict[str, "grpc.RpcMethodHandler[Any, Any]"]:
        return {}
