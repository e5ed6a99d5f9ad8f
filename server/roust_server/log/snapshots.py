"""Snapshots: the whole state at one position of the log, so that the log before it can go."""

import asyncio
import zlib
from collections import deque

import msgspec

from roust_protocol.errors import RoustError
from roust_protocol.files import check_format
from roust_server.log.frames import Position
from roust_server.state.changes import Put
from roust_server.state.sharing import share_allocs
from roust_server.state.state import State

FORMAT = 2  # in 1, parts were not compressed
_RECORDS_PER_PART = 250  # the event loop gets a turn between parts, and an append needs several turns
_FASTEST = 1

_decode_part = msgspec.msgpack.Decoder(list[Put]).decode


class _Header(msgspec.Struct):
    format: int


class _Snapshot(_Header):
    position: Position
    index: int
    desired_versions: dict[str, int]
    parts: list[msgspec.Raw]


class Cut:
    """The state as it is now. Taking it is quick; encoding it can wait."""

    def __init__(self, state: State, position: Position) -> None:
        self.position = position
        self._records = deque(state.records())
        self.record_count = len(self._records)
        self.plain_size = 0  # once it is encoded
        self._snapshot = _Snapshot(FORMAT, position, state.index, dict(state.desired_versions), [])

    async def encode(self) -> bytes:
        """Only once: it lets go of the records as it goes, since the state may have replaced them."""
        parts, records = [], self._records
        while count := min(len(records), _RECORDS_PER_PART):
            plain = msgspec.msgpack.encode([records.popleft() for _ in range(count)])
            self.plain_size += len(plain)
            parts.append(msgspec.Raw(msgspec.msgpack.encode(zlib.compress(plain, _FASTEST))))
            await asyncio.sleep(0)
        return msgspec.msgpack.encode(msgspec.structs.replace(self._snapshot, parts=parts))


async def restore(data: bytes) -> tuple[State, Position]:
    state = State()
    try:
        check_format("the snapshot", msgspec.msgpack.decode(data, type=_Header).format, FORMAT)
        snapshot = msgspec.msgpack.decode(data, type=_Snapshot)
        for part in snapshot.parts:
            plain = zlib.decompress(msgspec.msgpack.decode(part, type=bytes)) if snapshot.format > 1 else part
            share_allocs(records := _decode_part(plain), state.allocs)
            state.apply(snapshot.index, records)
            await asyncio.sleep(0)
    except (msgspec.DecodeError, zlib.error) as error:
        raise RoustError(
            f"the snapshot cannot be read ({error}); is this roust older than the cluster?"
        ) from None
    state.desired_versions = snapshot.desired_versions
    return state, snapshot.position
