"""Structured log events. `toolcar.telemetry.logs` decides how they are written."""

import logging
from typing import Any

logger = logging.getLogger("toolcar")


def info(event: str, **fields: Any) -> None:
    logger.info(event, extra={"fields": fields})


def warning(event: str, **fields: Any) -> None:
    logger.warning(event, extra={"fields": fields})


def error(event: str, **fields: Any) -> None:
    logger.error(event, extra={"fields": fields})
