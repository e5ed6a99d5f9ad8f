"""A credential: where the bus is, and how to prove who we are."""

from base64 import b64encode
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct

from roust_protocol.files import read_json

Role = Literal["server", "node", "client"]


class Credential(Struct, frozen=True):
    servers: tuple[str, ...]
    role: Role
    name: str
    jwt: str
    seed: bytes

    def __repr__(self) -> str:
        return f"Credential({self.role} {self.name})"  # keeps the seed out of logs and tracebacks

    @classmethod
    def load(cls, path: Path) -> "Credential":
        return read_json(path, cls)

    def sign(self, nonce: str) -> bytes:
        return b64encode(Ed25519PrivateKey.from_private_bytes(self.seed).sign(nonce.encode()))
