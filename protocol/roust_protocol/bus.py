"""What roust needs of a message bus. `connection` provides it over NATS, and the simulator fakes it."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from roust_protocol.credentials import Credential

MAX_MESSAGE = 8 * 2**20  # of what nodes and clients send; the leader's messages are cut into parts


class Envelope(NamedTuple):
    subject: str
    data: bytes
    reply: str


Handler = Callable[[Envelope], Awaitable[None]]
Unsubscribe = Callable[[], Awaitable[None]]


class NoAnswer(Exception):
    """The request may or may not have arrived."""


class NoResponders(NoAnswer):
    """Nobody is subscribed, so the request reached no one."""


class Bus(Protocol):
    @property
    def credential(self) -> Credential:
        """With the servers' addresses as it now knows them."""

    @property
    def connected(self) -> bool: ...

    @property
    def interruptions(self) -> int:
        """Grows whenever messages for us may have been dropped."""

    async def move_on(self) -> None:
        """Try another server, if there is one: ours may be cut off from the leader."""

    async def publish(self, subject: str, data: bytes, reply: str = "") -> None:
        """At most once. While the bus is away the message is dropped, not queued."""

    async def subscribe(self, subject: str, handler: Handler) -> Unsubscribe: ...

    async def request(self, subject: str, data: bytes, timeout: float) -> bytes:
        """Raises NoAnswer."""
