"""A whole agent loop for any OpenAI-compatible endpoint, with a sidecar that runs the tools.

export OPENAI_BASE_URL=... OPENAI_API_KEY=... OPENAI_MODEL=...
python examples/agent.py "How is orders-db doing?"
"""

import os
import sys
import uuid
from typing import Any

from openai import OpenAI

from toolcar_client import Client, NextAction

MAX_TURNS = 8
GIVE_UP = {NextAction.NEXT_ACTION_USE_FALLBACK, NextAction.NEXT_ACTION_STOP}


def answer(question: str, llm: OpenAI, model: str, sidecar: Client) -> str:
    tools = sidecar.list_tools("openai").definitions
    messages: list[Any] = [{"role": "user", "content": question}]
    run_id = uuid.uuid4().hex  # One id for the whole run, so that retries and loops are counted.
    for _ in range(MAX_TURNS):
        response = llm.chat.completions.create(model=model, messages=messages, tools=tools)
        turn = sidecar.run_turn("openai", response, run_id=run_id)
        if not turn.outcomes:
            text = response.choices[0].message.content or ""
            return f"{text} [cut off]" if turn.cut_off else text
        for outcome in turn.outcomes:
            if outcome.error and outcome.error.next_action in GIVE_UP:
                return outcome.error.fallback_reply  # The model cannot mend this, so don't ask it.
        messages += [response.choices[0].message, *turn.messages]
    return f"Sorry, I found no answer in {MAX_TURNS} turns."


if __name__ == "__main__":
    with Client(os.environ.get("TOOLCAR_ADDRESS", "127.0.0.1:50051")) as client:
        print(answer(" ".join(sys.argv[1:]), OpenAI(), os.environ["OPENAI_MODEL"], client))
