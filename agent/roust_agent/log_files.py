"""Reading a task's rotated log files as one stream. File N holds the bytes from N * size on."""

import os
import re
from pathlib import Path

_CHUNK = 512 * 1024


def read_stream(prefix: Path, file_size: int, offset: int) -> tuple[bytes, int, bool]:
    """Some bytes from the offset on, the offset past them, and whether they reach the end.

    A negative offset counts from the end. What was rotated away is skipped.
    """
    name = re.compile(re.escape(prefix.name) + r"\.(0|[1-9][0-9]{0,8})")  # only as the keeper writes them
    while True:
        found = map(name.fullmatch, os.listdir(prefix.parent) if prefix.parent.is_dir() else ())
        numbers = sorted(int(match[1]) for match in found if match)
        if not numbers:
            return b"", max(offset, 0), True
        try:
            start = offset
            if offset < 0:
                start += numbers[-1] * file_size + os.lstat(f"{prefix}.{numbers[-1]}").st_size
            return _read_from(prefix, numbers, file_size, start)
        except FileNotFoundError:
            continue  # rotated away since the listing


def _read_from(prefix: Path, numbers: list[int], file_size: int, offset: int) -> tuple[bytes, int, bool]:
    for number in numbers:
        if number >= offset // file_size:
            offset = max(offset, number * file_size)
            # The task can write in this folder, and might have left a link or a pipe there.
            path = f"{prefix}.{number}"
            file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                if data := os.pread(file, _CHUNK, offset % file_size):
                    return data, offset + len(data), number == numbers[-1] and len(data) < _CHUNK
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None
            finally:
                os.close(file)
    return b"", offset, True
