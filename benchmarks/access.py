"""What identifying a caller costs, in CPU time per request."""

import asyncio
import tempfile
import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from benchmarks import rig
from toolcar.access.opening import open_access
from toolcar.access.settings import AccessSettings


async def measure(folder: Path) -> None:
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    (path := folder / "key").write_bytes(key.public_key().public_bytes(*form))
    claims = {"aud": "toolcar", "exp": time.time() + 600}
    signer = jwt.Key.load(key, "RS256")
    tokens = [jwt.encode(claims | {"sub": str(number)}, signer) for number in range(1000)]
    settings = AccessSettings(token="static", jwt_key=path, jwt_audience="toolcar")
    rows = []
    async with open_access(settings, []) as access:
        for name, shown in {
            "Static token": ["static"] * 100_000,
            "RS256 JWT, first use": tokens,
            "RS256 JWT, later uses": tokens * 100,
        }.items():
            start = time.process_time()
            for token in shown:
                await access.identify(f"Bearer {token}", b"")
            rows.append([name, f"{(time.process_time() - start) / len(shown) * 1e6:.1f}"])
    rig.print_table(["Credential", "µs"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder)))


if __name__ == "__main__":
    main()
