import sys
from enum import Enum
from typing import Annotated, Any

import jiter
from cyclopts import Parameter

from toolcar.cli.targets import Target, key_values, use_client
from toolcar.core.failure import SetupError
from toolcar_client import Outcome


def run(
    name: str,
    arguments: Annotated[
        str, Parameter(name="JSON", allow_leading_hyphen=True, allow_config=False)
    ] = "{}",
    /,
    *,
    target: Target = Target(),  # noqa: B008
    timeout: float | None = None,
    context: tuple[str, ...] = (),
    run_id: str = "",
    idempotency_key: str = "",
    json: bool = False,
) -> int:
    """Call one tool and print what the model would get. Exits with 1 if the call fails.

    Parameters
    ----------
    name
        The tool.
    arguments
        The arguments, as a model would write them, or - for standard input.
    timeout
        Seconds. It can only shorten the tool's own.
    context
        KEY=VALUE, for a field that is filled from the context. Repeat it for several.
    run_id
        Makes the call part of a run.
    idempotency_key
        Calls with one key run once.
    json
        Print the whole outcome as one line of JSON.
    """
    values = key_values(context)
    if timeout is not None and not timeout > 0:
        raise SetupError("--timeout takes a number of seconds above 0")
    text = sys.stdin.read() if arguments == "-" else arguments
    outcome = use_client(
        target,
        lambda client: client.call(
            name,
            text,
            timeout=timeout,
            context=values,
            run_id=run_id,
            idempotency_key=idempotency_key,
        ),
    )
    content = jiter.from_json(outcome.content.encode(), float_mode="lossless-float")
    if json:
        print(jiter.to_json(_as_json(outcome, content)).decode())
    else:
        for kind, field in outcome.repairs:
            print(f"repaired: {kind} {field}".rstrip(), file=sys.stderr)
        print(jiter.to_json(content, indent=2).decode())
    return 0 if outcome.ok else 1


def _as_json(outcome: Outcome, content: Any) -> dict[str, Any]:
    error = None
    if outcome.error:
        fields = {key: v for key, v in vars(outcome.error).items() if not key.startswith("_")}
        error = {key: v.name if isinstance(v, Enum) else v for key, v in fields.items()}
        error["violations"] = [violation._asdict() for violation in outcome.error.violations]
    repairs = [repair._asdict() for repair in outcome.repairs]
    return {"ok": outcome.ok, "content": content, "error": error, "repairs": repairs}
