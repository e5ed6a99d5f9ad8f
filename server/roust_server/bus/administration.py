"""Asking nats-server about itself, and to change itself, through its system account."""

import asyncio
import contextlib
from collections.abc import Collection
from typing import TypeVar

import msgspec

from roust_protocol.bus import NoAnswer
from roust_protocol.connection import Connection
from roust_protocol.health import SILENCE
from roust_server.bus.authority import ACCOUNT_UPDATE

Ends = dict[str, dict[str, int]]  # the last sequence of each copy, by stream and server

_GRACE = 0.2


class Peer(msgspec.Struct, frozen=True):
    """A member of a replicated group, as the group's leader sees it."""

    name: str  # a placeholder, if the leader has not heard from it since starting
    peer: str = ""  # its id
    offline: bool = False
    active: int = 0  # nanoseconds since it was heard
    lag: int = 0

    @property
    def in_touch(self) -> bool:
        return not self.offline and 0 < self.active < SILENCE * 1e9


class Group(msgspec.Struct, frozen=True):
    leader: str = ""
    raft_group: str = ""
    replicas: list[Peer] = []  # the others

    @property
    def names(self) -> list[str]:
        return [self.leader, *(peer.name for peer in self.replicas)]


class _Range(msgspec.Struct):
    last_seq: int = 0


class _Stream(msgspec.Struct):
    name: str
    state: _Range = msgspec.field(default_factory=_Range)


class _Account(msgspec.Struct):
    stream_detail: list[_Stream] = []


class _JetStream(msgspec.Struct):
    account_details: list[_Account] = []
    disabled: bool = False
    meta_cluster: Group | None = None


class _Verdict(msgspec.Struct):
    error: object = None


class _Status(_Verdict):
    data: _JetStream = msgspec.field(default_factory=_JetStream)


V = TypeVar("V", bound=_Verdict)


class Administration:
    """What gets no answer is None or False."""

    def __init__(self, system: Connection, timeout: float) -> None:
        self._system = system
        self._timeout = timeout

    async def update_account(self, jwt: str) -> bool:
        """Every server that is up gets it, and the others fetch it within seconds of their return."""
        return await self._ask(ACCOUNT_UPDATE, jwt.encode(), _Verdict) is not None

    async def is_storing(self, server: str) -> bool | None:
        """It gives up when its disk fills, and never tries again by itself."""
        status = await self._status(server_name=server)
        return None if status is None else not status.disabled

    async def members(self) -> Group | None:
        """The servers that vote on where streams live."""
        status = await self._status(leader_only=True)
        return status.meta_cluster if status else None

    async def copy_ends(self, servers: Collection[str]) -> Ends:
        """Each server's own word. Once two have answered, the others get only a moment more."""
        ends: Ends = {}

        async def ask(server: str) -> None:
            if status := await self._status(server_name=server, accounts=True, streams=True):
                for stream in (s for account in status.account_details for s in account.stream_detail):
                    ends.setdefault(stream.name, {})[server] = stream.state.last_seq
                if any(len(copies) > 1 for copies in ends.values()) and patience.when() is None:
                    patience.reschedule(asyncio.get_running_loop().time() + _GRACE)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as patience:
                await asyncio.gather(*map(ask, servers))
        return ends

    async def expel(self, peer: Peer) -> bool:
        return (
            await self._ask("$JS.API.SERVER.REMOVE", msgspec.json.encode({"peer_id": peer.peer}), _Verdict)
            is not None
        )

    async def _status(self, **who: object) -> _JetStream | None:
        status = await self._ask("$SYS.REQ.SERVER.PING.JSZ", msgspec.json.encode(who), _Status)
        return status.data if status else None

    async def _ask(self, subject: str, data: bytes, kind: type[V]) -> V | None:
        try:
            answer = msgspec.json.decode(await self._system.request(subject, data, self._timeout), type=kind)
        except NoAnswer:
            return None
        return answer if answer.error is None else None
