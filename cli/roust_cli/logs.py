"""Copying a task's output to ours, byte for byte."""

from functools import partial
from typing import BinaryIO, Literal

from roust import Client
from roust_cli.namespaces import namespace_flag
from roust_protocol.errors import Denied, NotFound

Stream = Literal["stdout", "stderr"]

_FIRST_WINDOW = 16 * 1024


async def pinned(client: Client, alloc: str) -> str:
    """Its id, as a name such as web[0] could come to mean another. A token may read logs and nothing else."""
    try:
        return (await client.alloc(alloc)).id
    except Denied:
        return alloc


async def alloc_of_job(client: Client, job: str) -> str:
    """The first that runs, or else the first of those that ran last."""
    allocs = await client.job_allocs(job)
    if not allocs:
        status = f"roust job status{namespace_flag(client.namespace)} {job}"
        raise NotFound(f'job "{job}" has no allocs; `{status}` says why')
    return min(allocs, key=lambda a: (a.status != "running", bool(a.next), -a.version, a.group, a.index)).id


async def copy_log(
    client: Client, alloc: str, task: str, stream: Stream, sink: BinaryIO, *, lines: int | None, follow: bool
) -> None:
    """All of it, or its last lines."""
    read = partial(client.logs, alloc, task=task, stream=stream)

    async def last(lines: int, window: int = _FIRST_WINDOW) -> bytes:
        data = b"".join([chunk async for chunk in read(offset=-window)])
        earlier, *later = data.removesuffix(b"\n").rsplit(b"\n", lines)
        if len(later) == lines:
            return data[len(earlier) + 1 :]
        return data if len(data) < window else await last(lines, window * 8)

    tail = await last(lines) if lines else b""
    if lines and not follow:
        _write(sink, tail)
        return
    async for chunk in read(offset=-len(tail), follow=follow):
        _write(sink, chunk)


def _write(sink: BinaryIO, data: bytes) -> None:
    sink.write(data)
    sink.flush()
