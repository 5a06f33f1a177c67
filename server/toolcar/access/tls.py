"""The server's certificate, and the authorities whose client certificates it takes."""

import ssl
from pathlib import Path
from typing import NamedTuple

import grpc

from toolcar.access.watched import Watched
from toolcar.core.failure import SetupError


class _Loaded(NamedTuple):
    for_grpc: grpc.ServerCertificateConfiguration
    for_http: ssl.SSLContext


class ServerTls:
    """One set of files for both fronts. Each handshake uses the latest that was sound."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._cert, self._key, self._client_ca = cert, key, client_ca
        self.files = Watched(self._load, cert, key, *filter(None, [client_ca]))

    def grpc_credentials(self) -> grpc.ServerCredentials:
        # Never "unchanged": each listener asks for itself, and does not say which one it is.
        def latest() -> grpc.ServerCertificateConfiguration:
            return self.files.value.for_grpc

        return grpc.dynamic_ssl_server_credentials(latest(), latest, self._client_ca is not None)

    def http_context(self) -> ssl.SSLContext:
        # It is called whether or not the client names a server.
        def switch(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
            connection.context = self.files.value.for_http

        context = self.files.value.for_http
        context.sni_callback = switch
        return context

    def _load(self, chain: str, secret: str, authorities: str = "") -> _Loaded:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        check_certificates(self._cert, chain)
        load_pair(context, self._cert, self._key)
        if self._client_ca:
            check_certificates(self._client_ca, authorities)
            context.load_verify_locations(self._client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
            # A resumed session would outlive the authority that vouched for it.
            context.options |= ssl.OP_NO_TICKET
            context.num_tickets = 0
        pairs, trusted = [(secret.encode(), chain.encode())], authorities.encode() or None
        return _Loaded(grpc.ssl_server_certificate_configuration(pairs, trusted), context)


def check_certificates(path: Path, text: str) -> None:
    """gRPC would take any text, and then fail every handshake without a word."""
    try:
        pem = text.encode("ascii", "ignore").decode()
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise SetupError(f"{path}: expected certificates in PEM form") from None


def load_pair(context: ssl.SSLContext, cert: Path, key: Path) -> None:
    def refuse_password() -> str:
        raise SetupError(
            f"{key}: the key is encrypted. `openssl pkey` writes it without a password."
        )

    try:
        context.load_cert_chain(cert, key, refuse_password)
    except OSError as error:
        if "TOO_SMALL" in str(error):
            raise SetupError(f"{cert}: its key is too short to be safe") from None
        raise SetupError(f"{key}: expected the private key of {cert}, in PEM form") from None
