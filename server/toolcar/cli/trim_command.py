import sys
from pathlib import Path
from typing import Annotated, Any

import jiter
from cyclopts import Parameter, validators

from toolcar.cli.files import read_text
from toolcar.cli.targets import Target, use_client
from toolcar.context.trimming.pieces import Trimmed, TrimRequest
from toolcar.core.failure import Failure, SetupError

Count = Annotated[int, Parameter(validator=validators.Number(gt=0, lt=2**32))]

# Where the providers' request bodies keep the history and the system prompt.
_HISTORY_KEYS = "messages", "contents", "input"
_SYSTEM_KEYS = "system", "instructions", "systemInstruction", "system_instruction"
_NO_HANDLES = "What was left out has no handles. For handles, give a sidecar's --address."


def run(
    file: Annotated[Path, Parameter(name="FILE", allow_leading_hyphen=True)],
    /,
    *,
    format: str = "openai",
    max_tokens: Count | None = None,
    keep_last_turns: Count | None = None,
    keep_last_thinking: bool = False,
    address: str | None = None,
    token: Annotated[str | None, Parameter(show_default=False)] = None,
    ca: Path | None = None,
    json: bool = False,
) -> int:
    """Print a conversation, shortened to a token budget. Exits with 1 if it cannot fit.

    Parameters
    ----------
    file
        A JSON array of messages, or a whole request body, or - for standard input.
    format
        openai, openai-responses, anthropic, gemini or bedrock.
    max_tokens
        The budget, with the system prompt. Without it, only stale tool results are replaced.
    keep_last_turns
        This many turns at the end are never dropped. Default: 2.
    keep_last_thinking
        Keep the last turn's signed thinking, for a Claude model with a manual thinking budget.
    address
        A running sidecar, which stores what is left out. Without one there are no handles.
    token
        A bearer token for the sidecar.
    ca
        Connect with TLS, and trust the certificates in this PEM file.
    json
        Print the messages and the report as one line of JSON.
    """
    body = _read(file)
    key = _history_key(file, body)
    system = "" if key is None else "\n".join(_texts([body.get(name) for name in _SYSTEM_KEYS]))
    messages = jiter.to_json(body if key is None else body[key]).decode()
    request = TrimRequest(
        format, messages, max_tokens or 0, keep_last_turns or 0, system, keep_last_thinking
    )
    if address is None:
        trimmed = _trim_here(file, request)
    else:
        trimmed = _trim_there(Target(address=address, token=token, ca=ca), request)
    kept = _parse(trimmed.messages_json)
    if json:
        _print(jiter.to_json({"messages": kept, **trimmed.report()}))
    else:
        _print(jiter.to_json(kept if key is None else body | {key: kept}, indent=2))
        print(*_summary(trimmed.report()), sep="\n", file=sys.stderr)
    return 0 if trimmed.fits else 1


def _print(text: bytes) -> None:
    # JSON is UTF-8, whatever the locale.
    sys.stdout.buffer.write(text + b"\n")


def _read(file: Path) -> Any:
    try:
        return _parse(read_text(Path("/dev/stdin") if str(file) == "-" else file))
    except ValueError as error:
        raise SetupError(f"{file}: {error}. It must hold one JSON array or object.") from None


def _parse(text: str) -> Any:
    return jiter.from_json(text.encode(), allow_inf_nan=False, float_mode="lossless-float")


def _history_key(file: Path, body: Any) -> str | None:
    if isinstance(body, list):
        return None
    for key in _HISTORY_KEYS:
        if isinstance(body, dict) and isinstance(body.get(key), list):
            return key
    raise SetupError(f"{file}: found no array, alone or under one of {', '.join(_HISTORY_KEYS)}.")


def _texts(prompt: Any) -> list[str]:
    if isinstance(prompt, dict):
        return _texts(prompt.get("text") or prompt.get("parts"))
    if isinstance(prompt, list):
        return [text for each in prompt for text in _texts(each)]
    return [prompt] if isinstance(prompt, str) else []


def _trim_here(file: Path, request: TrimRequest) -> Trimmed:
    from toolcar.context.trimming.trimmer import trim

    try:
        # This process keeps nothing, so a handle from it would lead nowhere.
        trimmed = trim(request, None)
    except Failure as failure:
        raise SetupError(f"{file}: {failure.message}") from None
    if trimmed.left_out:
        trimmed.warnings.append(_NO_HANDLES)
    return trimmed


def _trim_there(target: Target, request: TrimRequest) -> Trimmed:
    format, messages, *_ = request
    options = {name: value for name, value in list(request._asdict().items())[2:] if value}
    answer = use_client(target, lambda client: client.trim_context(format, messages, **options))
    return Trimmed(
        answer.messages_json,
        answer.parts_before._asdict(),
        answer.parts_after._asdict(),
        answer.fits,
        answer.warnings,
        answer.digested_results,
        answer.dropped_turns,
    )


def _summary(report: dict[str, Any]) -> list[str]:
    before, after = report["parts_before"], report["parts_after"]
    rows = [
        ("tokens (o200k)", "before", "after"),
        *((part.replace("_", " "), before[part], after[part]) for part in before),
        ("total", report["tokens_before"], report["tokens_after"]),
    ]
    return [
        *(f"{name:<15}{old:>9}{new:>9}" for name, old, new in rows),
        f"{report['digested_results']} results digested, {report['dropped_turns']} turns dropped",
        *(f"warning: {warning}" for warning in report["warnings"]),
    ]
