"""Keeping the log short: save a snapshot, log that it is whole, and only then trim."""

import asyncio
from collections.abc import Callable

import structlog

from roust_server.events import SnapshotSaved
from roust_server.log.snapshots import Cut
from roust_server.log.store import Store, Unavailable
from roust_server.log.writer import FRAME_OVERHEAD, LogWriter
from roust_server.state.state import State

log = structlog.get_logger()


class Compactor:
    def __init__(self, store: Store, writer: LogWriter, state: State, threshold: int) -> None:
        self._store = store
        self._writer = writer
        self._threshold = threshold
        self._state = state
        # What earlier leaders wrote counts too, or frequent takeovers would put off every snapshot.
        inherited = writer.position.sequence - max(state.cluster.snapshots, default=0)
        self._due_at = threshold - inherited * FRAME_OVERHEAD
        self._trimmed = 0
        self._chores: asyncio.Queue[Cut | int] = asyncio.Queue()
        self._saving = False

    def consider(self) -> None:
        """Call this between batches, when all of the state is acknowledged."""
        # The log is kept from the older snapshot, so that a standby a little behind need not reload.
        if len(kept := self._state.cluster.snapshots) > 1 and kept[0] > self._trimmed:
            self._trimmed = kept[0]
            self._chores.put_nowait(kept[0])
        if not self._saving and self._writer.written >= self._due_at:
            self._saving = True
            self._chores.put_nowait(Cut(self._state, self._writer.position))

    async def run(self, on_saved: Callable[[SnapshotSaved], None]) -> None:
        while True:
            try:
                await self._do(await self._chores.get(), on_saved)
            except Unavailable as error:
                log.warning("the log was not compacted; the next snapshot tries again", cause=str(error))

    async def _do(self, chore: Cut | int, on_saved: Callable[[SnapshotSaved], None]) -> None:
        if isinstance(chore, int):
            await self._store.trim(through=chore)
            await self._store.delete_snapshots(before=chore)
            return
        try:
            data = await chore.encode()
            self._due_at = self._writer.written + max(self._threshold, chore.plain_size)
            await self._store.save_snapshot(chore.position.sequence, data)
        finally:
            self._saving = False
        log.info("snapshot written", records=chore.record_count, bytes=len(data))
        on_saved(SnapshotSaved(chore.position.sequence))
