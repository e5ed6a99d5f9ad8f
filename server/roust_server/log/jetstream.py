"""The store, on JetStream: a stream for the log, an object store for snapshots, a KV bucket for the lock."""

import asyncio
import contextlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import msgspec
import nats.errors
from nats.js import JetStreamContext, errors

from roust_protocol import subjects
from roust_protocol.bus import NoAnswer
from roust_protocol.connection import Connection
from roust_server.log.store import Conflict, Trimmed, Unavailable

STREAM = "roust-log"
SNAPSHOTS = "roust-snapshots"
LOCKS = "roust-drain-lock"

_OBJECTS = f"OBJ_{SNAPSHOTS}"  # the stream behind the object store, and its two kinds of subject
_ENTRIES = f"$O.{SNAPSHOTS}.M."
_CHUNKS = f"$O.{SNAPSHOTS}.C."

STREAMS = (STREAM, f"KV_{LOCKS}", _OBJECTS)

_WRONG_LAST_SEQUENCE = (10071, 10164)
_ABANDONED_UPLOAD = timedelta(hours=1)


class _Error(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class _Message(msgspec.Struct):
    seq: int = 0
    data: bytes = b""


class _Range(msgspec.Struct):
    first_seq: int = 0
    last_seq: int = 0


class _Answer(msgspec.Struct):
    """The parts that we need of JetStream's answers on the hot path, where nats-py's decoding is slow."""

    error: _Error | None = None
    seq: int = 0
    message: _Message = msgspec.field(default_factory=_Message)
    state: _Range = msgspec.field(default_factory=_Range)


_decode_answer = msgspec.json.Decoder(_Answer).decode


class JetStreamStore:
    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection = connection
        self._timeout = timeout

    async def create(self, replicas: int) -> None:
        """It can be called again."""
        async with self._jetstream() as js:
            await asyncio.gather(  # each holds an election
                js.add_stream(name=STREAM, subjects=[subjects.LOG], num_replicas=replicas),
                js.create_key_value(bucket=LOCKS, replicas=replicas, direct=False),
                js.create_object_store(SNAPSHOTS, replicas=replicas),
            )

    async def append(self, frame: bytes, after: int) -> None:
        # No message id: the bus's duplicate check can acknowledge an append that it rejected.
        answer = await self._ask(subjects.LOG, frame, {"Nats-Expected-Last-Sequence": str(after)})
        if answer.seq != after + 1:
            raise Conflict

    async def read(self, after: int, limit: int) -> list[bytes]:
        stored = (await self._ask(f"$JS.API.STREAM.INFO.{STREAM}", b"")).state
        if stored.first_seq > after + 1:
            raise Trimmed
        # Plain gets need no consumer, which can fall silent for half a minute when its server dies.
        sequences = range(after + 1, min(stored.last_seq, after + limit) + 1)
        return [
            message.data for message in await asyncio.gather(*(self._get(STREAM, seq=n) for n in sequences))
        ]

    async def trim(self, through: int) -> None:
        async with self._jetstream() as js:
            await js.purge_stream(STREAM, seq=through + 1)

    async def save_snapshot(self, sequence: int, data: bytes) -> None:
        async with self._jetstream() as js:
            await (await js.object_store(SNAPSHOTS)).put(str(sequence), data)

    async def list_snapshots(self) -> list[int]:
        async with self._jetstream() as js:
            return [sequence for sequence, _ in await _catalogue(js)]

    async def load_snapshot(self, sequence: int) -> bytes:
        """By plain gets too: nats-py's download hangs, and leaks its consumer, if the chunks are gone."""
        async with self._jetstream() as js:
            info = await (await js.object_store(SNAPSHOTS)).get_info(str(sequence))
        chunks, last = [], _Message()
        for _ in range(info.chunks or 0):
            last = await self._get(_OBJECTS, seq=last.seq + 1, next_by_subj=f"{_CHUNKS}{info.nuid}")
            chunks.append(last.data)
        data = b"".join(chunks)
        if info.digest != f"SHA-256={urlsafe_b64encode(sha256(data).digest()).decode()}":
            raise Unavailable("the snapshot is damaged")
        return data

    async def delete_snapshots(self, before: int) -> None:
        """By subject, which leaves no markers behind, and finds the chunks of uploads that never ended."""
        async with self._jetstream() as js:
            bucket, unclaimed = await js.object_store(SNAPSHOTS), await _subjects(js, _CHUNKS)
            for sequence, entry in await _catalogue(js):
                chunks = f"{_CHUNKS}{(await bucket.get_info(str(sequence))).nuid}"
                unclaimed.discard(chunks)
                if sequence < before:
                    await js.purge_stream(_OBJECTS, subject=chunks)
                    await js.purge_stream(_OBJECTS, subject=entry)
            for chunks in unclaimed:
                written = (await js.get_last_msg(_OBJECTS, chunks)).time
                if written and datetime.now(UTC) - written > _ABANDONED_UPLOAD:
                    await js.purge_stream(_OBJECTS, subject=chunks)

    async def read_lock(self, pool: str) -> tuple[bytes, int]:
        async with self._jetstream() as js:
            try:
                entry = await (await js.key_value(LOCKS)).get(pool)
            except errors.KeyNotFoundError:
                return b"", 0
            return entry.value or b"", entry.revision or 0

    async def write_lock(self, pool: str, value: bytes, revision: int) -> None:
        async with self._jetstream() as js:
            try:
                await (await js.key_value(LOCKS)).update(pool, value, last=revision)
            except errors.KeyWrongLastSequenceError:
                raise Conflict from None

    async def _get(self, stream: str, **which: int | str) -> _Message:
        return (await self._ask(f"$JS.API.STREAM.MSG.GET.{stream}", msgspec.json.encode(which))).message

    async def _ask(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> _Answer:
        try:
            answer = _decode_answer(await self._connection.request(subject, data, self._timeout, headers))
        except NoAnswer:
            raise Unavailable("the bus does not answer") from None
        if answer.error and answer.error.err_code in _WRONG_LAST_SEQUENCE:
            raise Conflict
        if answer.error:
            raise Unavailable(answer.error.description)
        return answer

    @contextlib.asynccontextmanager
    async def _jetstream(self) -> AsyncIterator[JetStreamContext]:
        if not self._connection.connected:  # nats-py would leak a future
            raise Unavailable("the bus is away")
        try:
            yield self._connection.client.jetstream(timeout=self._timeout)
        except (nats.errors.Error, TimeoutError) as error:
            raise Unavailable(str(error) or "the bus does not answer") from None


async def _subjects(js: JetStreamContext, prefix: str) -> set[str]:
    return set((await js.stream_info(_OBJECTS, f"{prefix}>")).state.subjects or ())


async def _catalogue(js: JetStreamContext) -> list[tuple[int, str]]:
    """The sequence of each snapshot, and the subject of its entry."""
    entries = await _subjects(js, _ENTRIES)
    return sorted((int(urlsafe_b64decode(entry.removeprefix(_ENTRIES))), entry) for entry in entries)
