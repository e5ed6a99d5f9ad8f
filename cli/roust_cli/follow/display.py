"""Showing frames: redrawn in place on a terminal, and as one line for each change in a pipe."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from shlex import quote

import click

from roust.verdicts import NO_ROOM, Verdict
from roust_cli.follow.frames import Frame
from roust_cli.namespaces import namespace_flag
from roust_cli.terminal import paint, printable, say
from roust_cli.wording import short
from roust_protocol.errors import Denied
from roust_protocol.model.records import Alloc


async def follow(frames: AsyncIterator[Frame], status_command: str) -> int:
    """Returns the verdict's exit code."""
    try:
        try:
            frame = await anext(frames)
        except Denied as denial:  # a token may be allowed a change, and not the sight of it
            say(f"The cluster accepted the change, but you may not follow it ({denial}).", err=True)
            return 0
        with _display() as draw:
            while not frame.verdict:
                draw(frame)
                frame = await anext(frames)
            draw(frame._replace(waits=()))  # the verdict names those that matter
    except asyncio.CancelledError:
        say(f"Stopped following. The work goes on; `{status_command}` shows it.", err=True)
        raise
    _announce(frame.verdict)
    return frame.verdict.exit_code


def _display() -> AbstractContextManager[Callable[[Frame], None]]:
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        return nullcontext(_ChangeLog().draw)
    from roust_cli.follow.live import live_display

    return live_display()


def _announce(verdict: Verdict) -> None:
    colour = {0: "green", NO_ROOM: "yellow"}.get(verdict.exit_code, "red")
    lines = [
        paint(printable(verdict.headline), colour),
        *(f"  {printable(line)}" for line in (*verdict.details, *_log_hint(verdict.failed))),
    ]
    click.echo("\n".join(lines), err=bool(verdict.exit_code))


def _log_hint(failed: Sequence[Alloc]) -> Iterator[str]:
    """For the first failed task that ever ran."""
    for alloc in failed:
        for name, task in alloc.progress.tasks.items():
            if task.ending == "failed" and task.started_at is not None:
                logs = f"roust alloc logs{namespace_flag(alloc.job.namespace)} --stderr"
                yield f"`{logs} {short(alloc.id)} {quote(name)}` shows the errors of {alloc.name}"
                return


class _ChangeLog:
    def __init__(self) -> None:
        self._standing: set[str] = set()

    def draw(self, frame: Frame) -> None:
        lines = list(_lines(frame))
        for line in lines:
            if line not in self._standing:
                say(f"{time.strftime('%H:%M:%S')}  {line}")
        self._standing = set(lines)


def _lines(frame: Frame) -> Iterator[str]:
    for row in frame.allocs:
        detail = f" ({row.detail})" if row.detail else ""
        yield f"{row.name} {row.id} on {row.node}: {row.state}{detail}"
    yield from (f"{meter.label}: {meter.text}" for meter in frame.meters)
    yield from map(str, frame.waits)
