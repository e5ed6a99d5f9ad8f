"""What the servers need of durable storage. `jetstream` provides it, and the simulator fakes it."""

from typing import Protocol


class Unavailable(Exception):
    """No verdict came. A write may have landed, or may still."""


class Conflict(Exception):
    """The write was refused, because what it expected to follow is not the latest."""


class Trimmed(Exception):
    """That part of the log has been replaced by a snapshot."""


class Deposed(Exception):
    """A newer leader has written."""


class Store(Protocol):
    """Any call may raise Unavailable, and any read may be stale: only a write proves anything."""

    async def append(self, frame: bytes, after: int) -> None:
        """Add the frame as sequence `after + 1`, or raise Conflict."""

    async def read(self, after: int, limit: int) -> list[bytes]:
        """The frames from sequence `after + 1` on. Raises Trimmed."""

    async def trim(self, through: int) -> None: ...

    async def save_snapshot(self, sequence: int, data: bytes) -> None: ...

    async def list_snapshots(self) -> list[int]: ...

    async def load_snapshot(self, sequence: int) -> bytes: ...

    async def delete_snapshots(self, before: int) -> None: ...

    async def read_lock(self, pool: str) -> tuple[bytes, int]:
        """The value and its revision; revision 0 if it was never written."""

    async def write_lock(self, pool: str, value: bytes, revision: int) -> None:
        """Raises Conflict unless `revision` is the latest."""
