"""Appending to the log. Each append names the sequence it follows, so a deposed leader cannot write."""

import asyncio

from roust_server.events import Decision
from roust_server.log.frames import Position, frames_of
from roust_server.log.store import Conflict, Deposed, Store, Trimmed, Unavailable
from roust_server.settings import Settings

FRAME_OVERHEAD = 2048  # reading a frame costs about as much as reading this many more bytes


class LogWriter:
    def __init__(self, store: Store, position: Position, epoch: int, settings: Settings) -> None:
        self.position = position
        self.failures = 0
        self.written = 0  # a measure of how long the log would take to read
        self._store = store
        self._epoch = epoch
        self._settings = settings
        self._trying_since: float | None = None

    @property
    def stuck(self) -> bool:
        since, now = self._trying_since, asyncio.get_running_loop().time()
        return since is not None and now - since > self._settings.timings.leader_silence

    async def append(self, batch: list[Decision], now: float) -> None:
        """Returns once the batch is acknowledged, however long that takes. Raises Deposed."""
        for frame in frames_of(batch, self._epoch, now, self.position, self._settings.frame_size):
            self._trying_since = asyncio.get_running_loop().time()
            while not await self._landed(frame):
                self.failures += 1
                await asyncio.sleep(self._settings.timings.bus_retry)
            self._trying_since = None
            self.position = self.position.after(frame, now)
            self.written += len(frame) + FRAME_OVERHEAD

    async def _landed(self, frame: bytes) -> bool:
        try:
            await self._store.append(frame, after=self.position.sequence)
            return True
        except Unavailable:
            return False
        except Conflict:
            return await self._landed_earlier(frame)

    async def _landed_earlier(self, frame: bytes) -> bool:
        """A conflict is with a newer leader, or with an earlier try of ours whose answer was lost."""
        try:
            found = await self._store.read(after=self.position.sequence, limit=1)
        except Unavailable:
            return False
        except Trimmed:
            raise Deposed from None
        if found and found != [frame]:
            raise Deposed
        return bool(found)
