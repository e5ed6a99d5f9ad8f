"""Who belongs to a cluster: its servers, the nodes that hold credentials, and the tokens. Stored too."""

from hashlib import sha256
from typing import Annotated

from msgspec import Meta

from roust_protocol.model.records import Record
from roust_protocol.model.rights import Rights

PublicKey = Annotated[str, Meta(pattern=r"^U[A-Z2-7]{55}\Z")]

JOIN_TTL = {"node": 24 * 3600.0, "server": 3600.0}  # of a join token, by default
KEYHOLDER = "keyholder"  # the name under which a holder of the cluster's keys acts; it may do anything


class Server(Record, frozen=True):
    name: str
    id: str  # belongs to its data folder
    host: str
    port: int  # for nodes and clients; servers reach each other on the next one

    @property
    def address(self) -> str:
        return address_of(self.host, self.port)

    @property
    def bus_name(self) -> str:
        """A machine that has lost its disk has forgotten its votes, so to the bus it must be another."""
        return f"{self.name}-{self.id}"


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def digest_of(public_key: str) -> str:
    """A short name for a key. A token's id is this."""
    return sha256(public_key.encode()).hexdigest()[:20]


class Token(Record, frozen=True):
    """What the leader knows of a token. The secret itself never leaves its holder."""

    id: str  # its name on the bus, which is never used again
    name: str
    key: str
    rights: Rights
    created_by: str
    created_at: float
    expires_at: float | None = None

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class Enrolment(Record, frozen=True):
    """Binds a node's name to the key of one machine."""

    node: str
    key: str
    expires_at: float
    token: str = ""  # the id of the one that it joined with
    revoked_by: str = ""


class Revocation(Record, frozen=True):
    """A key that the bus must turn away, until its credential would have expired anyway."""

    key: str
    until: float | None
