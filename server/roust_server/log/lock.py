"""The drain lock: one KV key per node pool. The log owns the turns; the key is written to match it."""

import asyncio
from collections.abc import Callable

import msgspec

from roust_server.events import LockWritten
from roust_server.log.store import Conflict, Deposed, Store, Unavailable


class LockValue(msgspec.Struct, frozen=True):
    epoch: int
    holders: dict[str, int]  # tickets, by node


class DrainLock:
    def __init__(self, store: Store, epoch: int, retry: float) -> None:
        self._store = store
        self._epoch = epoch
        self._retry = retry
        self._wanted: dict[str, dict[str, int]] = {}
        self._written: dict[str, dict[str, int]] = {}  # empty at first, so a new leader rewrites each key
        self._changed = asyncio.Event()

    def want(self, holders: dict[str, dict[str, int]]) -> None:
        """Call this only with what the log has acknowledged."""
        self._wanted = holders
        if self._wanted != self._written:
            self._changed.set()

    async def run(self, on_written: Callable[[LockWritten], None]) -> None:
        """Raises Deposed."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            for pool, holders in self._wanted.items():
                if self._written.get(pool) == holders:
                    continue
                self._written.pop(pool, None)  # a write that fails may still land, so another must follow
                try:
                    await self._write(pool, holders)
                except (Conflict, Unavailable):
                    await asyncio.sleep(self._retry)
                    self._changed.set()
                else:
                    self._written[pool] = holders
                    on_written(LockWritten(tuple(holders.values())))

    async def _write(self, pool: str, holders: dict[str, int]) -> None:
        value, revision = await self._store.read_lock(pool)
        if revision and msgspec.json.decode(value, type=LockValue).epoch > self._epoch:
            raise Deposed
        await self._store.write_lock(pool, msgspec.json.encode(LockValue(self._epoch, holders)), revision)
