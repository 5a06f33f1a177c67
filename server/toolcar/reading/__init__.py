"""Reads a model's tool call as its JSON Schema directs: repairs what has exactly one reading,
and explains the rest without repeating a value. Start at `reader.py`.
"""

from toolcar.reading.hidden import HiddenValues, split_hidden
from toolcar.reading.names import Names
from toolcar.reading.problems import Problem, refusal
from toolcar.reading.reader import Reader, Reading

__all__ = ["HiddenValues", "Names", "Problem", "Reader", "Reading", "refusal", "split_hidden"]
