"""Frames on a terminal. Every string goes in as Text, so that none is read as rich's markup."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from roust_cli.follow.frames import AllocRow, Frame, Meter
from roust_cli.terminal import printable
from roust_cli.wording import COLOURS
from roust_protocol.durations import format_duration

_BAR_WIDTH = 24


@contextmanager
def live_display() -> Iterator[Callable[[Frame], None]]:
    shown, began, spinner = Frame(), time.monotonic(), Spinner("dots", style="cyan")

    def draw(frame: Frame) -> None:
        nonlocal shown
        shown = frame

    def render() -> RenderableType:
        spinner.text = _text(format_duration(int(time.monotonic() - began)), "dim")
        body = Padding(Group(*_sections(shown)), (0, 0, 0, 2), expand=False)
        return body if shown.verdict else Group(body, spinner)

    with Live(console=Console(), get_renderable=render, refresh_per_second=10):
        yield draw


def _sections(frame: Frame) -> Iterator[RenderableType]:
    meters = Table.grid(padding=(0, 2))
    for meter in frame.meters:
        meters.add_row(_text(meter.label, "bold"), _bar(meter), _text(meter.text))
    allocs = Table.grid(*(Column(no_wrap=True) for _ in range(5)), Column(overflow="fold"), padding=(0, 2))
    for row in frame.allocs:
        allocs.add_row(*_cells(row))
    yield from (grid for grid in (meters, allocs) if grid.row_count)
    yield from (_text(wait, "yellow") for wait in frame.waits)


def _bar(meter: Meter) -> ProgressBar:
    return ProgressBar(meter.total, meter.done, _BAR_WIDTH, complete_style="cyan", finished_style="green")


def _cells(row: AllocRow) -> Iterator[Text]:
    yield from (_text(row.name), _text(row.id, "dim"), _text(f"v{row.version}", "dim"), _text(row.node))
    yield from (_text(row.state, COLOURS.get(row.state, "")), _text(row.detail, "dim"))


def _text(text: object, style: str = "") -> Text:
    return Text(printable(text), style)
