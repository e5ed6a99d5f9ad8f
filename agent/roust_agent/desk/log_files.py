"""Reading a task's rotated log files as one stream. File N holds the bytes from N * size on."""

import os
import re
from contextlib import suppress

from roust_agent.desk.paths import AllocFolder
from roust_agent.folders import LOGS
from roust_protocol.errors import NotFound
from roust_protocol.node_requests import MAX_CHUNK, Chunk, ReadLog

_TRIES = 5  # a file can be rotated away between the listing and the read


def read_log(folder: AllocFolder, request: ReadLog, file_size: int) -> Chunk:
    """What was rotated away is skipped. A log that is not there is empty so far."""
    for _ in range(_TRIES):
        with suppress(NotFound):
            if numbers := _numbers(folder, request):
                return _read(folder, request, file_size, numbers)
            break
    return Chunk(request.alloc, b"", max(request.offset, 0), caught_up=True)


def _numbers(folder: AllocFolder, request: ReadLog) -> list[int]:
    # Only as the keeper writes them.
    name = re.compile(re.escape(f"{request.task}.{request.stream}") + r"\.(0|[1-9][0-9]{0,8})")
    with folder.folder(LOGS) as fd, os.scandir(fd) as listing:
        return sorted(int(match[1]) for entry in listing if (match := name.fullmatch(entry.name)))


def _read(folder: AllocFolder, request: ReadLog, file_size: int, numbers: list[int]) -> Chunk:
    stem, offset = f"{LOGS}/{request.task}.{request.stream}", request.offset
    if offset < 0:
        with folder.file(f"{stem}.{numbers[-1]}") as fd:
            offset += numbers[-1] * file_size + os.fstat(fd).st_size
    for number in numbers:
        if number >= offset // file_size:
            offset, path = max(offset, number * file_size), f"{stem}.{number}"
            with folder.file(path) as fd:
                data = os.pread(fd, MAX_CHUNK, offset % file_size)
            if data:
                end, caught_up = offset + len(data), number == numbers[-1] and len(data) < MAX_CHUNK
                return Chunk(
                    request.alloc, data, end, caught_up, file=path, file_offset=end - number * file_size
                )
    return Chunk(request.alloc, b"", offset, caught_up=True)
