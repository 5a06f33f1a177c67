import asyncio
import re

import pytest

from harness import ROOT
from toolcar.access.opening import open_access
from toolcar.access.settings import AccessSettings
from toolcar_client import Client


@pytest.fixture(scope="session")
def documented():
    """The examples in docs/access.md, by language, with a token filled in."""
    page = (ROOT / "docs/access.md").read_text().replace("<a random token>", "bot-token")
    return dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))


@pytest.fixture(scope="session")
def whoami():
    """A tool folder's files."""
    return {
        "tools.py": """
            import os
            from typing import Annotated
            from toolcar import FromContext, tool

            @tool(timeout=30)
            def whoami(name: Annotated[str, FromContext("claims.sub")] = "nobody") -> str:
                return name

            @tool(timeout=30)
            def environment() -> str:
                return str(os.environ)

            @tool(timeout=30, scopes=["orders:refund"])
            def refund() -> str:
                return "refunded"
        """
    }


@pytest.fixture(scope="session")
def ask():
    """Gives what `whoami` says to a client, or to a new one; or the error's code."""

    def ask(target, **options):
        if not isinstance(target, Client):
            with Client(target, **options) as client:
                return ask(client)
        outcome = target.call("whoami")
        return outcome.value if outcome.ok else outcome.error.code.name

    return ask


@pytest.fixture(scope="session")
def identify():
    """Gives the caller that credentials identify under some settings. Nothing is bound."""

    def identify(shown="", certificate=b"", *, addresses=(), **settings):
        async def once():
            async with open_access(AccessSettings(**settings), addresses) as access:
                header = shown and f"Bearer {shown}"
                return access.identify and await access.identify(header, certificate)

        return asyncio.run(once())

    return identify
