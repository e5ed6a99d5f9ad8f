"""Where messages wait for the next round. What is malformed or excessive stops here."""

import asyncio
from collections import Counter
from typing import NamedTuple

import msgspec
import structlog

from roust_protocol import subjects
from roust_protocol.bus import Bus, Envelope
from roust_protocol.commands import MAX_SOURCE_BYTES, RunJob
from roust_protocol.errors import Refused
from roust_protocol.model.receipts import Failure
from roust_protocol.model.validation import MAX_JOB_BYTES, check_job
from roust_protocol.node_messages import FromNode, Heartbeat
from roust_protocol.requests import PlanJob, Reply, Request
from roust_protocol.timings import Clock
from roust_server.events import Event
from roust_server.leader.calls import Call

log = structlog.get_logger()

# What one sender may have waiting. More is dropped, and an honest sender tries again.
MAX_PER_NODE = 256
MAX_PER_CLIENT = 10_000

_MAX_JOB_REQUEST = MAX_JOB_BYTES + 100_000  # a rough bound, which spares a slow check
_MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)
_decode_node_message = msgspec.msgpack.Decoder(FromNode).decode
_decode_request = msgspec.msgpack.Decoder(Request).decode


class Heard(NamedTuple):
    node: str
    message: FromNode
    at: float


class Inbox:
    def __init__(self, bus: Bus, clock: Clock) -> None:
        self._bus = bus
        self._clock = clock
        self._items: list[Heard | Call | Event] = []
        self._waiting: Counter[str] = Counter()  # by subject
        self._urgent = asyncio.Event()
        self._warned: set[str] = set()

    async def take(self, patience: float) -> list[Heard | Call | Event]:
        """All that has arrived, as soon as any of it is urgent or the patience runs out."""
        if patience > 0 and not self._urgent.is_set():
            timer = asyncio.get_running_loop().call_later(patience, self._urgent.set)
            await self._urgent.wait()
            timer.cancel()
        self._urgent.clear()
        self._waiting.clear()
        items, self._items = self._items, []
        return items

    def put(self, item: Heard | Call | Event) -> None:
        self._items.append(item)
        if not (isinstance(item, Heard) and isinstance(item.message, Heartbeat)):  # those ride along
            self._urgent.set()

    async def from_node(self, envelope: Envelope) -> None:
        if not self._admit(envelope, MAX_PER_NODE):
            return
        node = subjects.name_in(envelope.subject)
        try:
            self.put(Heard(node, _decode_node_message(envelope.data), self._clock()))
        except _MALFORMED as error:
            if node not in self._warned:
                self._warned.add(node)
                log.warning("dropping malformed messages", node=node, cause=str(error)[:200])

    async def from_client(self, envelope: Envelope) -> None:
        token = subjects.name_in(envelope.subject)
        # The bus does not check reply subjects, so a client could aim our answer at anyone.
        if not (
            subjects.is_in_inbox(envelope.reply, "client", token) and self._admit(envelope, MAX_PER_CLIENT)
        ):
            return
        try:
            self.put(Call(token, envelope.reply, *_checked_request(envelope.data)))
        except Refused as error:
            await self._bus.publish(envelope.reply, msgspec.msgpack.encode(Reply(failure=Failure.of(error))))

    def _admit(self, envelope: Envelope, limit: int) -> bool:
        self._waiting[envelope.subject] += 1
        return self._waiting[envelope.subject] <= limit


def _checked_request(data: bytes) -> tuple[Request, tuple[str, ...]]:
    """With the warnings about its job."""
    try:
        request = _decode_request(data)
    except _MALFORMED as error:
        raise Refused(f"the request is malformed: {str(error)[:200]}") from None
    run = request.body.run if isinstance(request.body, PlanJob) else request.body
    if isinstance(run, RunJob):
        # A job past the limits must not reach the log, not even as a refusal.
        source = len(msgspec.msgpack.encode(run.source))
        if source > MAX_SOURCE_BYTES:
            raise Refused(
                f"the job's source is {source:,} bytes; the limit is {MAX_SOURCE_BYTES:,}, variables included"
            )
        if (size := len(data) - source) > _MAX_JOB_REQUEST:
            raise Refused(f"the job is {size:,} bytes; the limit is {MAX_JOB_BYTES:,}")
        return request, tuple(map(str, check_job(run.job)))
    return request, ()
