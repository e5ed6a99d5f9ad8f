"""A command's input and output, counted in bytes so that a repeated request neither loses nor doubles any."""

import asyncio
import os
from collections import deque
from collections.abc import Callable

from roust_protocol.errors import Refused
from roust_protocol.node_requests import MAX_CHUNK, Stream

_MAX_HELD = 2 * MAX_CHUNK  # one chunk on its way to the client, and the next
_MAX_PIECES = 1024


class Output:
    """Owns the descriptors. Once it holds its fill it stops reading, and so the command waits."""

    def __init__(self, sources: dict[int, Stream], on_change: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._sources = sources
        self._on_change = on_change
        self._pieces: deque[tuple[Stream, bytearray]] = deque()
        self._start = self.end = 0  # of what is held
        self._reading = self._writers_gone = False
        self._regulate()

    @property
    def complete(self) -> bool:
        return not self._sources

    def acknowledge(self, offset: int) -> None:
        while self._start < min(offset, self.end):
            data = self._pieces[0][1]
            taken = min(len(data), offset - self._start)
            del data[:taken]
            self._start += taken
            if not data:
                self._pieces.popleft()
        self._regulate()

    def holds(self, offset: int) -> bool:
        return offset == self._start

    def peek(self) -> list[tuple[Stream, bytes]]:
        pieces, room = [], MAX_CHUNK
        for stream, data in self._pieces:
            pieces.append((stream, bytes(data[:room])))
            if (room := room - len(data)) <= 0:
                break
        return pieces

    def expect_no_more(self) -> None:
        """Take what is there. A process outside the session might keep a pipe open for ever."""
        self._writers_gone = True
        self._regulate()

    def close(self) -> None:
        for fd in list(self._sources):
            self._drop(fd)

    @property
    def _has_room(self) -> bool:
        return self.end - self._start < _MAX_HELD and len(self._pieces) < _MAX_PIECES

    def _regulate(self) -> None:
        while self._writers_gone and self._sources and self._has_room:
            self._take(next(iter(self._sources)))
        if self._reading != self._has_room:
            self._reading = self._has_room
            for fd in self._sources:
                if self._reading:
                    self._loop.add_reader(fd, self._on_readable, fd)
                else:
                    self._loop.remove_reader(fd)

    def _on_readable(self, fd: int) -> None:
        self._take(fd)
        self._regulate()

    def _take(self, fd: int) -> None:
        stream = self._sources[fd]
        try:
            data = os.read(fd, 65_536)
        except BlockingIOError:
            if not self._writers_gone:
                return
            data = b""
        except OSError:  # how a terminal says that it has been closed
            data = b""
        if not data:
            self._drop(fd)
        elif self._pieces and self._pieces[-1][0] == stream:
            self._pieces[-1][1].extend(data)
        else:
            self._pieces.append((stream, bytearray(data)))
        self.end += len(data)
        self._on_change()

    def _drop(self, fd: int) -> None:
        self._loop.remove_reader(fd)
        os.close(fd)
        del self._sources[fd]


class Input:
    """Owns the descriptor. What the command will never read is dropped."""

    def __init__(self, fd: int, is_terminal: bool, on_change: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._fd: int | None = fd
        self._is_terminal = is_terminal
        self._on_change = on_change
        self._pending = bytearray()
        self._ended = self._in_a_line = False
        self.taken = 0

    @property
    def has_room(self) -> bool:
        return len(self._pending) <= MAX_CHUNK

    def take(self, offset: int, data: bytes, last: bool) -> None:
        if offset > self.taken or (self._ended and offset + len(data) > self.taken):
            raise Refused("the session's input is not at that offset; it can have only one writer")
        if self._ended:
            return
        if fresh := data[self.taken - offset :]:
            self.taken += len(fresh)
            self._pending += fresh
            self._in_a_line = not fresh.endswith((b"\n", b"\r"))
        self._ended = last
        if last and self._is_terminal:  # in a line, the first Ctrl-D only delivers that line
            self._pending += b"\x04" * (1 + self._in_a_line)
        self._write()

    def close(self) -> None:
        self._pending.clear()
        if self._fd is not None:
            self._loop.remove_writer(self._fd)
            os.close(self._fd)
            self._fd = None

    def _write(self) -> None:
        try:
            if self._fd is not None and self._pending:
                del self._pending[: os.write(self._fd, self._pending)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        if self._fd is None or (self._ended and not self._pending):
            self.close()
        elif self._pending:
            self._loop.add_writer(self._fd, self._write)
        else:
            self._loop.remove_writer(self._fd)
        self._on_change()
