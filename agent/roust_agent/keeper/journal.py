"""What a keeper leaves for its successor: a header, then a line for each change to a run."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from roust_agent.keeper.folder import JOURNAL
from roust_agent.keeper.messages import Exited, Forget, RunId, to_line
from roust_protocol.errors import RoustError

FORMAT = 1

_SLACK_BYTES = 256 * 1024  # how much history may pile up before a rewrite
_RESERVE_BYTES = 1024 * 1024  # claimed in advance, so that exits can still be recorded on a full disk


class Launch(Struct, frozen=True, tag=True, omit_defaults=True):
    """How to find a run's processes. It is written before the fork, and again with the pid."""

    run: RunId
    at: float
    boot: str
    marker: int
    cgroup: str | None
    pid: int | None = None
    start_ticks: int | None = None


class _Header(Struct):
    format: int


Records = dict[RunId, Launch | Exited]
_Change = Launch | Exited | Forget
_CHANGE = json.Decoder[_Change](_Change)


def read(folder: Path) -> Records:
    """The latest record of each run that is not forgotten."""
    try:
        header, _, body = (folder / JOURNAL).read_bytes().partition(b"\n")
    except FileNotFoundError:
        return {}
    path = (folder / JOURNAL).absolute()
    try:
        found = json.decode(header, type=_Header).format
    except (DecodeError, UnicodeDecodeError):
        raise RoustError(
            f"{path} is damaged; make sure that none of its tasks runs, then delete it"
        ) from None
    if found > FORMAT:
        raise RoustError(f"{path} has format {found} and this roust reads up to {FORMAT}; upgrade roust")
    records: Records = {}
    for line in body.split(b"\n"):
        with suppress(DecodeError, UnicodeDecodeError):  # a torn write, or the unused reserve
            _apply(records, _CHANGE.decode(line))
    return records


class Journal:
    def __init__(self, folder: Path, records: Records) -> None:
        self._folder = folder
        self._records = records
        self._fd: int | None = None  # None after a failure, when only a rewrite can be trusted
        self._size = self._rewrite_at = 0
        self._rewrite()

    def append(self, change: _Change) -> None:
        """The change outlives this process from now on, if `intact`, and the machine after `sync`."""
        _apply(self._records, change)
        if self._fd is not None:
            line = to_line(change)
            with suppress(OSError):
                if os.write(self._fd, line) == len(line):
                    self._size += len(line)
                    return
            self._close()

    @property
    def intact(self) -> bool:
        return self._fd is not None

    def sync(self) -> None:
        """Put all changes on disk, or raise OSError; a later call may then succeed."""
        if self._fd is None:
            self._rewrite()
            return
        try:
            os.fdatasync(self._fd)
        except OSError:
            self._close()
            raise
        if self._size > self._rewrite_at:
            self._rewrite_at = self._size + _SLACK_BYTES // 4
            with suppress(OSError):  # the reserve lasts a while yet
                self._rewrite()

    def _rewrite(self) -> None:
        content = to_line(_Header(FORMAT)) + b"".join(map(to_line, self._records.values()))
        rewrite_at = 2 * len(content) + _SLACK_BYTES
        draft = self._folder / f"{JOURNAL}.new"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, rewrite_at + _RESERVE_BYTES)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            draft.replace(self._folder / JOURNAL)
            self._close()
            _sync_folder(self._folder)
            self._fd, self._size, self._rewrite_at = os.dup(file.fileno()), len(content), rewrite_at

    def _close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None


def _apply(records: Records, change: _Change) -> None:
    if isinstance(change, Forget):
        records.pop(change.run, None)
    else:
        records[change.run] = change


def _sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
