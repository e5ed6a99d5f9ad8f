"""Opening a path in an alloc's folder, which its tasks may be changing under our hands.

Each step opens one name in a folder that is already open, and the kernel follows no link. So what was
checked is what gets used.
"""

import errno
import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from roust_agent.folders import SECRETS
from roust_protocol.errors import NotFound, Refused, quoted

MAX_LINKS = 40
MAX_DEPTH = 100  # each level holds a descriptor

_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


class Place(NamedTuple):
    """A file or folder that is held, but not opened: opening a pipe or a device may block or do harm."""

    fd: int
    status: os.stat_result

    @contextmanager
    def opened(self) -> Iterator[int]:
        assert stat.S_ISREG(self.status.st_mode) or stat.S_ISDIR(self.status.st_mode)
        fd = os.open(f"/proc/self/fd/{self.fd}", os.O_RDONLY | os.O_NONBLOCK)
        try:
            yield fd
        finally:
            os.close(fd)


class AllocFolder(NamedTuple):
    root: Path
    tasks: Collection[str]

    @contextmanager
    def file(self, path: str) -> Iterator[int]:
        with self.find(path) as place:
            if not stat.S_ISREG(place.status.st_mode):
                what = "a directory" if stat.S_ISDIR(place.status.st_mode) else "a pipe, a socket or a device"
                raise Refused(f"{quoted(path)} is {what}; only a plain file can be read")
            with place.opened() as fd:
                yield fd

    @contextmanager
    def folder(self, path: str) -> Iterator[int]:
        with self.find(path) as place:
            if not stat.S_ISDIR(place.status.st_mode):
                raise Refused(f"{quoted(path)} is not a directory, so it cannot be listed")
            with place.opened() as fd:
                yield fd

    @contextmanager
    def find(self, path: str) -> Iterator[Place]:
        """Raises NotFound or Refused, also for an OSError in the block."""
        if "\0" in path:
            raise Refused(f"{quoted(path)} cannot be a path: it holds a NUL")
        trail: list[tuple[str, int]] = []  # from the root down
        try:
            self._walk(path, trail)
            yield Place(trail[-1][1], os.fstat(trail[-1][1]))
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(
                f"{quoted(path)}: no such file or directory in alloc {self.root.name[:8]}"
            ) from None
        except OSError as error:
            raise Refused(f"cannot read {quoted(path)}: {error.strerror}") from None
        finally:
            _back_to(0, trail)

    def _walk(self, path: str, trail: list[tuple[str, int]]) -> None:
        escapes = Refused(f"{quoted(path)} escapes the alloc directory; only what is inside it can be read")
        trail.append(("", os.open(self.root, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY)))
        ahead, links = path.split("/")[::-1], 0
        while ahead:
            name = ahead.pop()
            if name == ".." and len(trail) == 1:
                raise escapes
            if name == "..":
                _back_to(len(trail) - 1, trail)
            if name in ("", ".", ".."):
                continue
            if name == SECRETS and len(trail) == 2 and trail[1][0] in self.tasks:
                raise Refused(
                    f"{quoted(path)} is in a task's secrets folder, which cannot be read from outside"
                )
            if len(trail) > MAX_DEPTH:
                raise Refused(f"{quoted(path)} is more than {MAX_DEPTH} directories deep")
            trail.append((name, fd := _hold(name, trail[-1][1])))
            if not stat.S_ISLNK(os.fstat(fd).st_mode):
                continue
            if (links := links + 1) > MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            target = os.readlink("", dir_fd=fd)
            _back_to(1 if target.startswith("/") else len(trail) - 1, trail)
            if (inside := self._from_root(target) if target.startswith("/") else target) is None:
                raise escapes
            ahead += inside.split("/")[::-1]

    def _from_root(self, absolute: str) -> str | None:
        """Tasks know their folders by absolute paths, and so make links with them."""
        for root in (self.root, self.root.resolve()):
            if Path(absolute).is_relative_to(root):
                return str(Path(absolute).relative_to(root))
        return None


def _hold(name: str, folder: int) -> int:
    """A name that is not there as written may stand for one that is not UTF-8."""
    try:
        return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    except OSError:
        raw = _ESCAPED_BYTE.sub(lambda escape: os.fsdecode(bytes.fromhex(escape[1])), name)
        return os.open(raw, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)


def _back_to(depth: int, trail: list[tuple[str, int]]) -> None:
    while len(trail) > depth:
        os.close(trail.pop()[1])
