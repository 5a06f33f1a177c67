"""Cuts a raw result down to what its contract declares, and checks it."""

from toolcar.shaping.json_text import BadResult, Shaper, dump
from toolcar.shaping.messages import message_shaper

__all__ = ["BadResult", "Shaper", "dump", "message_shaper"]
