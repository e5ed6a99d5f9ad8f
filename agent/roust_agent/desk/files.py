"""Listing and reading an alloc's files. These functions block, so they run in threads."""

import heapq
import os
import stat
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from roust_agent.desk.paths import AllocFolder
from roust_protocol.errors import Refused, quoted
from roust_protocol.node_requests import Chunk, FileInfo, FilePage, ListFiles, ReadFile, StatFile, as_text

MAX_ENTRIES = 100_000  # in a folder that is listed
PAGE = 5000  # of the longest names, this many still fit a message

_LAST_DATE = 2**36  # a task can set any time, even one that no calendar has


def describe(folder: AllocFolder, request: StatFile) -> FileInfo:
    with folder.find(request.path) as place:
        return _info(PurePosixPath(request.path).name or "/", place.status)


def list_page(folder: AllocFolder, request: ListFiles) -> FilePage:
    with folder.folder(request.path) as fd, os.scandir(fd) as listing:
        entries = [(as_text(entry.name), entry.name) for entry in islice(listing, MAX_ENTRIES + 1)]
        if len(entries) > MAX_ENTRIES:
            raise Refused(
                f"{quoted(request.path)} has over {MAX_ENTRIES:,} entries; list it with `roust alloc exec`"
            )
        page = heapq.nsmallest(PAGE + 1, (entry for entry in entries if entry[0] > request.after))
        files = []
        for text, name in page[:PAGE]:
            with suppress(FileNotFoundError):
                files.append(_info(text, os.lstat(name, dir_fd=fd)))
    return FilePage(request.alloc, files, more=len(page) > PAGE)


def read(folder: AllocFolder, request: ReadFile) -> Chunk:
    with folder.file(request.path) as fd:
        size = os.fstat(fd).st_size
        if request.offset > size:
            return Chunk(request.alloc, b"", 0, caught_up=True, file=request.path, truncated=True)
        start = max(0, size + request.offset) if request.offset < 0 else request.offset
        data = os.pread(fd, min(request.limit, size - start), start)
    end = start + len(data)
    return Chunk(request.alloc, data, end, caught_up=end >= size, file=request.path, file_offset=end)


def _info(name: str, status: os.stat_result) -> FileInfo:
    return FileInfo(
        name, stat.filemode(status.st_mode), status.st_size, min(max(status.st_mtime, 0), _LAST_DATE)
    )
