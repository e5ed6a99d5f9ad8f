"""The cluster's certificate authority. Only servers get certificates, so one also admits to their mesh."""

import ipaddress
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_der_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from roust_protocol.credentials import TLS_NAME

_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)  # a machine whose clock is behind can still connect
_NEVER = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # X.509's way to say that it does not expire
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, False, False, False)


class CertificateAuthority(NamedTuple):
    """Every credential holds this certificate, so it lasts as long as the cluster's keys."""

    certificate: bytes
    key: bytes

    @classmethod
    def generate(cls) -> "CertificateAuthority":
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _draft("roust CA", key, _NEVER)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .sign(key, hashes.SHA256())
        )
        private = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
        return cls(certificate.public_bytes(Encoding.DER), private)

    @property
    def pem(self) -> bytes:
        return x509.load_der_x509_certificate(self.certificate).public_bytes(Encoding.PEM)

    def issue(self, host: str, expires_at: float) -> bytes:
        """A new key and its certificate, as one PEM file, so that the two can only change together."""
        key, signer = ec.generate_private_key(ec.SECP256R1()), load_der_private_key(self.key, None)
        assert isinstance(signer, ec.EllipticCurvePrivateKey)
        uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        certificate = (
            _draft(TLS_NAME, key, datetime.fromtimestamp(expires_at, UTC))
            .add_extension(
                x509.SubjectAlternativeName([x509.DNSName(TLS_NAME), _named(host)]), critical=False
            )
            .add_extension(uses, critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
            .sign(signer, hashes.SHA256())
        )
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return certificate.public_bytes(Encoding.PEM) + private


def _draft(subject: str, key: ec.EllipticCurvePrivateKey, expiry: datetime) -> x509.CertificateBuilder:
    issuer, holder = (x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, n)]) for n in ("roust CA", subject))
    return x509.CertificateBuilder(
        issuer, holder, key.public_key(), x509.random_serial_number(), _ALWAYS, expiry
    )


def _named(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
