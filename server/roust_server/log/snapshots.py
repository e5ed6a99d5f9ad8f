"""Snapshots: the whole state at one position of the log, so that the log before it can go."""

import asyncio

import msgspec

from roust_protocol.errors import RoustError
from roust_protocol.files import check_format
from roust_server.log.frames import Position
from roust_server.state.changes import Put
from roust_server.state.state import State

FORMAT = 1
_RECORDS_PER_PART = 2000  # the event loop gets a turn between parts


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
        self._records = state.records()
        self._snapshot = _Snapshot(FORMAT, position, state.index, dict(state.desired_versions), [])

    async def encode(self) -> bytes:
        parts = []
        for start in range(0, len(self._records), _RECORDS_PER_PART):
            parts.append(
                msgspec.Raw(msgspec.msgpack.encode(self._records[start : start + _RECORDS_PER_PART]))
            )
            await asyncio.sleep(0)
        return msgspec.msgpack.encode(msgspec.structs.replace(self._snapshot, parts=parts))


async def restore(data: bytes) -> tuple[State, Position]:
    state = State()
    try:
        check_format("the snapshot", msgspec.msgpack.decode(data, type=_Header).format, FORMAT)
        snapshot = msgspec.msgpack.decode(data, type=_Snapshot)
        for part in snapshot.parts:
            state.apply(snapshot.index, msgspec.msgpack.decode(part, type=list[Put]))
            await asyncio.sleep(0)
    except msgspec.DecodeError as error:
        raise RoustError(
            f"the snapshot cannot be read ({error}); is this roust older than the cluster?"
        ) from None
    state.desired_versions = snapshot.desired_versions
    return state, snapshot.position
