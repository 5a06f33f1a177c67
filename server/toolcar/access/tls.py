"""The server's certificate, and the authorities whose client certificates it takes."""

import ssl
from pathlib import Path

import grpc

from toolcar.access.watched import Watched
from toolcar.core.failure import SetupError


def watch_certificate(
    cert: Path, key: Path, client_ca: Path | None
) -> Watched[grpc.ServerCertificateConfiguration]:
    def parse(
        chain: str, secret: str, authorities: str = ""
    ) -> grpc.ServerCertificateConfiguration:
        # gRPC would take anything here, and then fail every handshake without a word.
        _check_certificates(cert, chain)
        _check_key(cert, key)
        if client_ca:
            _check_certificates(client_ca, authorities)
        pair = secret.encode(), chain.encode()
        return grpc.ssl_server_certificate_configuration([pair], authorities.encode() or None)

    return Watched(parse, cert, key, *filter(None, [client_ca]))


def grpc_credentials(
    certificate: Watched[grpc.ServerCertificateConfiguration], *, mutual: bool
) -> grpc.ServerCredentials:
    # Never "unchanged": each listener asks for itself, and the call does not say which one it is.
    return grpc.dynamic_ssl_server_credentials(certificate.value, lambda: certificate.value, mutual)


def _check_certificates(path: Path, text: str) -> None:
    try:
        pem = text.encode("ascii", "ignore").decode()
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise SetupError(f"{path}: expected certificates in PEM form") from None


def _check_key(cert: Path, key: Path) -> None:
    def refuse_password() -> str:
        raise SetupError(
            f"{key}: the key is encrypted. `openssl pkey` writes it without a password."
        )

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, refuse_password)
    except OSError as error:
        if "TOO_SMALL" in str(error):
            raise SetupError(f"{cert}: its key is too short to be safe") from None
        raise SetupError(f"{key}: expected the private key of {cert}, in PEM form") from None
