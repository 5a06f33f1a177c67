from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class AccessSettings:
    tls_cert: Path | None = None
    """Serve TLS with this PEM certificate chain. A renewed file is picked up."""
    tls_key: Path | None = None
    """The certificate's private key, in PEM form and not encrypted."""
    tls_client_ca: Path | None = None
    """Require client certificates from an authority in this PEM file. One identifies a caller."""
    token: str | None = field(default=None, repr=False)
    """One bearer token, with no scopes. Prefer the variable: any user can read a command line."""
    tokens_file: Path | None = None
    """A TOML file of callers, each with its tokens, scopes and claims. A change is picked up."""
    jwks_url: str | None = None
    """Accept JWTs that are signed by a key in this JSON Web Key Set."""
    jwt_key: Path | None = None
    """Accept JWTs that are signed by a key in this file: PEM public keys, a JWKS, or a secret."""
    jwt_issuer: str | None = None
    """The `iss` that a JWT must have."""
    jwt_audience: str | None = None
    """The `aud` that a JWT must have."""
    allow_unauthenticated: bool = False
    """Listen beyond loopback without authentication."""
    socket_mode: Literal["600", "660", "666"] | None = None
    """Who may use a Unix socket: its user, its group too, or all. Default: as the umask says."""
