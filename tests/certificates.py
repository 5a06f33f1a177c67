"""Makes certificate authorities and certificates for the tests."""

import datetime
import ipaddress
from dataclasses import dataclass
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Pair:
    """The paths of a certificate and its private key."""

    cert: Path
    key: Path


class Authority:
    """Writes its own certificate to `self.cert`, and those that it issues beside it."""

    def __init__(self, folder, name="test-ca"):
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._name = name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.cert = self._folder / f"{name}.pem"
        authority = x509.BasicConstraints(ca=True, path_length=None)
        signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
        self.cert.write_bytes(self._sign(name, self._key, 86_400, authority, signs_certificates))

    def issue(self, name, *, uri=None, seconds=86_400):
        """A certificate for a client, or for a server on loopback."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        names += [x509.UniformResourceIdentifier(uri)] if uri else []
        pair = Pair(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        pair.cert.write_bytes(self._sign(name, key, seconds, x509.SubjectAlternativeName(names)))
        pair.key.write_bytes(
            key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return pair

    def server_flags(self, *, mutual=False):
        """The flags of `toolcar serve` for TLS with a new certificate."""
        pair = self.issue("server")
        flags = ["--tls-cert", pair.cert, "--tls-key", pair.key]
        return [*flags, "--tls-client-ca", self.cert] if mutual else flags

    def channel_credentials(self, client=None):
        """For a gRPC client that trusts this authority, and shows the `client` pair if given."""
        shown = (client.key.read_bytes(), client.cert.read_bytes()) if client else ()
        return grpc.ssl_channel_credentials(self.cert.read_bytes(), *shown)

    def _sign(self, name, key, seconds, *extensions):
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=_named(self._name),
            subject_name=_named(name),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=1),
            not_valid_after=now + datetime.timedelta(seconds=seconds),
        )
        for extension in (
            *extensions,
            # Python's `ssl` asks for these from 3.13 on.
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
