"""Which servers hold copies of the store's streams, and how many should."""

import asyncio
from typing import Any, NamedTuple

import msgspec

from roust_protocol.bus import NoAnswer
from roust_protocol.connection import Connection
from roust_server.bus.administration import Group
from roust_server.log.jetstream import STREAMS


class Stream(msgspec.Struct, frozen=True):
    config: dict[str, Any]
    cluster: Group = Group()

    @property
    def name(self) -> str:
        return str(self.config["name"])

    @property
    def copies(self) -> int:
        """That it is meant to have."""
        return int(self.config["num_replicas"])


class Standing(NamedTuple):
    """One server's part in the store."""

    holds_log: bool = True
    copies: int = 0
    leads_log: bool = False
    leads_any: bool = False
    lag: int | None = None


class Copies:
    def __init__(self, storage: Connection, timeout: float) -> None:
        self._storage = storage
        self._timeout = timeout

    async def streams(self) -> list[Stream] | None:
        """The log's comes first. None unless each has a leader that answers."""
        found = await asyncio.gather(*(self._ask(f"$JS.API.STREAM.INFO.{name}", b"") for name in STREAMS))
        streams = [stream for stream in found if stream and stream.cluster.leader]
        return streams if len(streams) == len(found) else None

    async def resize(self, stream: Stream, copies: int) -> None:
        config = msgspec.json.encode(stream.config | {"num_replicas": copies})
        await self._ask(f"$JS.API.STREAM.UPDATE.{stream.name}", config)

    async def step_down(self, stream: Stream) -> None:
        await self._ask(f"$JS.API.STREAM.LEADER.STEPDOWN.{stream.name}", b"")

    async def _ask(self, subject: str, data: bytes) -> Stream | None:
        try:
            return msgspec.json.decode(await self._storage.request(subject, data, self._timeout), type=Stream)
        except (NoAnswer, msgspec.ValidationError):  # an error has no config
            return None


def standing_of(server: str, streams: list[Stream]) -> Standing:
    groups = [stream.cluster for stream in streams]
    as_follower = [peer for group in groups for peer in group.replicas if peer.name == server]
    in_touch = all(peer.in_touch for peer in as_follower)
    return Standing(
        holds_log=server in groups[0].names,
        copies=streams[0].copies,
        leads_log=groups[0].leader == server,
        leads_any=any(group.leader == server for group in groups),
        lag=max((peer.lag for peer in as_follower), default=0) if in_touch else None,
    )
