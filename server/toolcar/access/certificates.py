"""Reads who a client is from its certificate, which the TLS handshake has verified."""

from functools import lru_cache

from cryptography import x509

from toolcar.access.callers import caller_id
from toolcar.core.call import Caller
from toolcar.core.codes import ErrorCode
from toolcar.core.failure import Failure


@lru_cache(maxsize=1024)
def certified_caller(pem: bytes) -> Caller:
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        names = _names(certificate)
        issuer, subject = certificate.issuer.rfc4514_string(), certificate.subject.rfc4514_string()
    except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        raise Failure(ErrorCode.PERMISSION_DENIED, "The client certificate is malformed.") from None
    if not (names or subject):
        raise Failure(ErrorCode.PERMISSION_DENIED, "The client certificate names nobody.")
    return Caller(
        # Not the key or the serial number: a renewed certificate is the same caller.
        caller_id("certificate", issuer, subject, sorted(names)),
        claims={"sub": names[0] if names else subject, "iss": issuer},
        expires=certificate.not_valid_after_utc.timestamp(),
    )


def _names(certificate: x509.Certificate) -> list[str]:
    """The most telling first: a URI such as a SPIFFE id, the common name, a host, an address."""
    try:
        others = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        others = x509.SubjectAlternativeName([])
    common = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return [
        *others.get_values_for_type(x509.UniformResourceIdentifier),
        *(str(name.value) for name in common),
        *others.get_values_for_type(x509.DNSName),
        *others.get_values_for_type(x509.RFC822Name),
        *map(str, others.get_values_for_type(x509.IPAddress)),
    ]
