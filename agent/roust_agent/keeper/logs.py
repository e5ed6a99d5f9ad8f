"""A task's output, on its way from a pipe into rotating files."""

import fcntl
import os
from contextlib import suppress

from roust_agent.keeper.diagnostics import warn
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.messages import LogFiles

_BYTES_PER_TURN = 65_536  # so that a chatty task starves nobody


class RotatingLog:
    """A file is left only when it is full, so byte P of file N is byte N * max_bytes + P of the stream."""

    def __init__(self, files: LogFiles, stream: str) -> None:
        self._files = files
        self._stem = f"{files.prefix}.{stream}."
        self._index: int | None = None
        self._failing = False

    def write(self, data: bytes) -> None:
        """What cannot be stored is dropped, because holding it back would hang the task."""
        try:
            self._append(data)
        except (OSError, ValueError) as error:
            if not self._failing:
                warn("dropping task output", files=f"{self._stem}*", error=error)
            self._failing = True

    def _append(self, data: bytes) -> None:
        if self._index is None:
            self._index = self._resume()
        while data:
            with open(f"{self._stem}{self._index}", "ab", buffering=0) as file:
                room = self._files.max_bytes - file.tell()
                if room > 0:
                    data = data[file.write(data[:room]) :]
                    continue
            self._index += 1
            self._delete(self._index - self._files.max_files)

    def _resume(self) -> int:
        """Find the file in which earlier attempts left off."""
        folder, stem = os.path.split(self._stem)
        os.makedirs(folder, exist_ok=True)
        suffixes = (name.removeprefix(stem) for name in os.listdir(folder) if name.startswith(stem))
        indexes = sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
        for index in indexes[: -self._files.max_files]:
            self._delete(index)
        return max(indexes, default=0)

    def _delete(self, index: int) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{self._stem}{index}")


class Output:
    """Owns the reading end of one pipe, and copies from it into a log."""

    def __init__(self, loop: Loop, pipe: int, log: RotatingLog) -> None:
        self._loop = loop
        self._pipe = pipe
        self._log = log
        self._open = True
        loop.watch(pipe, self._on_readable)

    def finish(self) -> None:
        """Take what the pipe holds now. A process outside the run might keep it open for ever."""
        if self._open:
            self._copy(fcntl.fcntl(self._pipe, fcntl.F_GETPIPE_SZ))
            self._close()

    def _on_readable(self) -> None:
        if self._copy(_BYTES_PER_TURN) == 0:
            self._close()

    def _copy(self, at_most: int) -> int | None:
        try:
            data = os.read(self._pipe, at_most)
        except BlockingIOError:
            return None
        if data:
            self._log.write(data)
        return len(data)

    def _close(self) -> None:
        self._open = False
        self._loop.unwatch(self._pipe)
        os.close(self._pipe)
