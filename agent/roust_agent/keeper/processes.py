"""What the kernel says about processes, and the marker that ties them to a run."""

import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

# The marker is the value of a limit that Linux has not enforced since 2.4. Every descendant inherits it, and
# unlike an environment variable it survives `env -i` and daemons that overwrite their process title.
_RLIMIT_LOCKS = 10
_PF_EXITING = 0x4


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    start_ticks: int  # since boot; with the pid and the boot id, it names one process for good
    exiting: bool
    dead: bool
    user_ticks: int  # with those of the children that it has reaped
    system_ticks: int
    resident_pages: int


def inspect(pid: int) -> Process | None:
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    state, parent, group, session = fields[:4]
    flags, threads, start_ticks = int(fields[6]), int(fields[17]), int(fields[19])
    exiting, dead = bool(flags & _PF_EXITING), state in b"ZX" and threads <= 1
    usage = int(fields[11]) + int(fields[13]), int(fields[12]) + int(fields[14]), int(fields[21])
    return Process(pid, int(parent), int(group), int(session), start_ticks, exiting, dead, *usage)


def everyone() -> Iterator[Process]:
    return filter(None, (inspect(int(name)) for name in os.listdir("/proc") if name.isdigit()))


def children() -> set[int]:
    me = os.getpid()
    try:
        with open(f"/proc/{me}/task/{me}/children", "rb") as listing:
            return set(map(int, listing.read().split()))
    except FileNotFoundError:  # a kernel without CONFIG_PROC_CHILDREN
        return {process.pid for process in everyone() if process.parent == me}


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id").decode().strip()


def new_marker() -> int:
    return 1 << 62 | int.from_bytes(os.urandom(7))


@contextmanager
def marking(marker: int) -> Iterator[None]:
    """Children forked in this block carry the marker from their first instant."""
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    with suppress(ValueError):  # under a finite hard limit, the session has to do
        resource.setrlimit(_RLIMIT_LOCKS, (marker, hard))
    try:
        yield
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))


def marker_of(pid: int) -> int | None:
    soft = _read(f"/proc/{pid}/limits").partition(b"Max file locks")[2].lstrip().partition(b" ")[0]
    return int(soft) if soft.isdigit() else None


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(4096)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""
