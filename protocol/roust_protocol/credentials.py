"""A credential: where the bus is, how to know it, and how to prove who we are. A token is one as text."""

import re
import zlib
from base64 import b64encode
from pathlib import Path
from typing import Literal

import msgspec

from roust_protocol.errors import Denied, RoustError, quoted
from roust_protocol.files import check_format, read_json
from roust_protocol.keys import Claims, Key, from_base64, to_base64

Role = Literal["server", "node", "client"]

PORT = 4650
TLS_NAME = "roust"  # every server's certificate has it, whatever the address

_FORMAT = 1
_LONGEST_TOKEN = 16 * 1024
_ADDRESS = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?", re.ASCII)


class Credential(msgspec.Struct, frozen=True):
    servers: tuple[str, ...]  # each as HOST:PORT
    role: Role
    name: str
    jwt: str
    seed: bytes
    ca: bytes = b""  # the certificate that signs the servers'; empty on the dev cluster, which has no TLS

    def __repr__(self) -> str:
        return f"Credential({self.role} {self.name})"  # keeps the seed out of logs and tracebacks

    @classmethod
    def load(cls, path: Path) -> "Credential":
        return read_json(path, cls)

    @classmethod
    def from_token(cls, token: str) -> "Credential":
        """White space is ignored, as a terminal or a mail may have folded it."""
        prefix, _, body = "".join(token.split()).partition("-")
        try:
            if not prefix.startswith("roust") or len(body) > _LONGEST_TOKEN:
                raise ValueError
            check_format("the token", int(prefix.removeprefix("roust")), _FORMAT)
            return msgspec.msgpack.decode(zlib.decompress(from_base64(body)), type=cls)
        except (ValueError, zlib.error):
            raise Denied(
                f'this is not a whole roust token; copy all of it, from "roust{_FORMAT}-" on'
            ) from None

    @property
    def token(self) -> str:
        return f"roust{_FORMAT}-{to_base64(zlib.compress(msgspec.msgpack.encode(self), 9))}"

    @property
    def expires_at(self) -> float | None:
        try:
            return Claims.of(self.jwt).expires_at
        except ValueError:
            raise RoustError(f"the credential of {self.name} is damaged; get a new token") from None

    def sign(self, nonce: str) -> bytes:
        return b64encode(Key("user", self.seed).sign(nonce.encode()))


def parse_addresses(text: str) -> tuple[str, ...]:
    """From `HOST` or `HOST:PORT`, separated by commas or spaces."""
    addresses = []
    for word in text.replace(",", " ").split():
        if not (address := _ADDRESS.fullmatch(word)) or not 0 < int(address[2] or PORT) < 2**16:
            raise RoustError(
                f"{quoted(word)} is not a server's address; write HOST, HOST:PORT or [IPV6]:PORT"
            )
        addresses.append(f"{address[1]}:{address[2] or PORT}")
    return tuple(addresses)
