"""The files in a keeper's folder, and the lock that gives the folder to one keeper at a time."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

JOURNAL = "journal"
LOCK = "lock"
LOG = "keeper.log"
SOCKET = "socket"
GUEST_SOCKET = "guests"

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid


def take_lock(folder: Path) -> int | None:
    """Return the descriptor that holds the lock, or None if another process has it.

    It is a POSIX lock, because no forked child inherits one and the kernel names its holder.
    """
    fd = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        os.close(fd)
        return None
    return fd


@contextmanager
def socket_address(folder: Path, name: str) -> Iterator[str]:
    """The folder's own path may be too long for one."""
    fd = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{fd}/{name}"
    finally:
        os.close(fd)


def keeper_pid(folder: Path) -> int | None:
    """The pid of the folder's live keeper."""
    try:
        with open(folder / LOCK, "rb") as lock:
            answer = fcntl.fcntl(lock, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    except FileNotFoundError:
        return None
    pid: int = _FLOCK.unpack(answer)[-1]
    return pid if pid > 0 else None
