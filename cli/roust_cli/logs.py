"""Choosing an alloc, and copying its log or one of its files to our output, byte for byte."""

import os
import select

import click
from msgspec.structs import replace

from roust import Client
from roust_cli.namespaces import namespace_flag
from roust_protocol.errors import Denied, NotFound, RoustError, quoted
from roust_protocol.node_requests import ReadFile, ReadLog, Stream

TAIL_LINES = 10

_FIRST_WINDOW = 16 * 1024

job_option = click.option("--job", is_flag=True, help="ALLOC names a job: use one of its allocs.")
group_option = click.option("--group", metavar="GROUP", help="With --job: an alloc of this group.")
tail_option = click.option("--tail", is_flag=True, help=f"Only the last {TAIL_LINES} lines.")
lines_option = click.option(
    "-n", "lines", type=click.IntRange(1, 2**31), metavar="LINES", help="Only this many last lines."
)
bytes_option = click.option(
    "-c", "last_bytes", type=click.IntRange(1, 2**62), metavar="BYTES", help="Only this many last bytes."
)


async def chosen_alloc(client: Client, name: str, is_job: bool, group: str | None) -> str:
    """Its id, as a name such as web[0] could come to mean another."""
    if is_job:
        return await _alloc_of_job(client, name, group)
    if group:
        raise click.UsageError("--group goes with --job")
    try:
        return (await client.alloc(name)).id
    except Denied:  # a token may read logs and nothing else
        return name


def lines_wanted(tail: bool, lines: int | None, last_bytes: int | None) -> int | None:
    if lines and last_bytes:
        raise click.UsageError("-n and -c cannot be used together")
    return lines or (TAIL_LINES if tail and not last_bytes else None)


async def copy(
    client: Client, request: ReadLog | ReadFile, sink: Stream, *, lines: int | None, follow: bool
) -> None:
    """From the request's offset, or only the last lines."""
    if lines:
        request = replace(request, offset=await _start_of_last(client, request, lines))
    async for chunk in client.chunks(request, follow=follow):
        write_out(sink, chunk.data)


def write_out(sink: Stream, data: bytes) -> None:
    fd, rest = 1 if sink == "stdout" else 2, memoryview(data)
    try:
        while rest:
            select.select([], [fd], [])  # whoever shares the descriptor may have made it non-blocking
            rest = rest[os.write(fd, rest) :]
    except BrokenPipeError:  # on which click ends quietly
        raise
    except OSError as error:
        raise RoustError(f"cannot write to {sink}: {error.strerror}") from None


async def _start_of_last(client: Client, request: ReadLog | ReadFile, lines: int) -> int:
    window = _FIRST_WINDOW
    while True:
        chunks = [chunk async for chunk in client.chunks(replace(request, offset=-window))]
        data = b"".join(chunk.data for chunk in chunks)
        earlier, *later = data.removesuffix(b"\n").rsplit(b"\n", lines)
        if len(later) == lines:
            return chunks[-1].offset - len(data) + len(earlier) + 1
        if len(data) < window:
            return 0
        window *= 8


async def _alloc_of_job(client: Client, job: str, group: str | None) -> str:
    """The first that runs, or else the first of those that ran last."""
    allocs = [alloc for alloc in await client.job_allocs(job) if group in (None, alloc.group)]
    if not allocs:
        status = f"roust job status{namespace_flag(client.namespace)} {job}"
        where = f" in group {quoted(group)}" if group else ""
        raise NotFound(f'job "{job}" has no allocs{where}; `{status}` says why')
    return min(allocs, key=lambda a: (a.status != "running", bool(a.next), -a.version, a.group, a.index)).id
