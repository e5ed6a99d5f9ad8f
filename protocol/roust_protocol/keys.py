"""Ed25519 keys as NATS writes them, and the signed claims (JWTs) that they make about each other."""

import binascii
from base64 import b32encode, urlsafe_b64decode, urlsafe_b64encode
from hashlib import sha256
from secrets import token_bytes
from typing import Any, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_PREFIXES = {"operator": 112, "account": 0, "user": 160}


class Claims(msgspec.Struct, frozen=True):
    key: str = msgspec.field(name="sub")
    name: str
    expires_at: int | None = msgspec.field(name="exp", default=None)

    @classmethod
    def of(cls, jwt: str) -> "Claims":
        """As they are written, whoever signed them. Raises ValueError."""
        _, payload, _ = jwt.split(".")
        return msgspec.json.decode(from_base64(payload), type=cls)


class Key(msgspec.Struct, frozen=True):
    kind: Literal["operator", "account", "user"]
    seed: bytes = msgspec.field(default_factory=lambda: token_bytes(32))

    def __repr__(self) -> str:
        return f"Key({self.public})"  # keeps the seed out of logs and tracebacks

    @property
    def public(self) -> str:
        raw = bytes([_PREFIXES[self.kind]]) + self._private().public_key().public_bytes_raw()
        return b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode()

    def sign(self, data: bytes) -> bytes:
        return self._private().sign(data)

    def issue(self, kind: str, key: str, name: str, rights: dict[str, Any], **times: int) -> str:
        """The same arguments give the same text."""
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {
            "iss": self.public,
            "sub": key,
            "name": name,
            "iat": 1,  # the bus takes a credential with no time of issue for a revoked one
            **times,
            "nats": {"type": kind, "version": 2, **rights},
        }
        payload = {"jti": sha256(msgspec.json.encode(body)).hexdigest()[:16], **body}
        signed = ".".join(to_base64(msgspec.json.encode(part)) for part in (header, payload))
        return f"{signed}.{to_base64(self.sign(signed.encode()))}"

    def has_issued(self, jwt: str) -> bool:
        signed, _, signature = jwt.rpartition(".")
        try:
            self._private().public_key().verify(from_base64(signature), signed.encode())
        except (InvalidSignature, ValueError):
            return False
        return True

    def _private(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.seed)


def to_base64(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()


def from_base64(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")
