"""Who a node is to its cluster. Stored in its data folder."""

from hashlib import sha256

from msgspec import Struct

from roust_protocol.credentials import Credential
from roust_protocol.keys import Key


class Identity(Struct, frozen=True):
    secret: bytes
    token: str = ""  # the id of the one that it joined with
    credential: Credential | None = None

    def key_for(self, token: Credential) -> Key:
        """A join can be repeated if its answer was lost, and the same token cannot undo a revocation."""
        return Key("user", sha256(self.secret + token.name.encode()).digest())
