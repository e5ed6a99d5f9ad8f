"""Tables for reads. They are laid out here because importing rich would take longer than the read."""

from collections.abc import Iterable, Mapping, Sequence
from unicodedata import east_asian_width

import click

from roust_cli.terminal import paint, printable
from roust_cli.wording import COLOURS

_GAP = "  "
_COLOURED = ("Status", "State", "Health", "Eligibility", "Turn")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> str:
    """Empty if there are no rows."""
    body = [[printable(cell) or "-" for cell in row] for row in rows]
    if not body:
        return ""
    widths = [max(map(_width, column)) for column in zip(headings, *body, strict=True)]
    widths[-1] = 0
    head = _GAP.join(map(str.ljust, headings, widths))
    lines = (_GAP.join(map(_cell, headings, row, widths)) for row in body)
    return _titled(title, [paint(head, bold=True), *lines])


def fields(values: Mapping[str, object], title: str = "") -> str:
    """A name and a value on each line. None and "" are left out."""
    shown = {name: printable(value) for name, value in values.items() if value not in (None, "")}
    width = max((_width(printable(name)) for name in shown), default=0)
    lines = [
        paint(_cell("", printable(name), width), bold=True) + _GAP + _cell(name, value, 0)
        for name, value in shown.items()
    ]
    return _titled(title, lines)


def bullets(items: Iterable[object], title: str) -> str:
    return _titled(title, [f"- {printable(item)}" for item in items])


def show(*sections: str) -> None:
    click.echo("\n\n".join(filter(None, sections)))


def _titled(title: str, lines: list[str]) -> str:
    return "\n".join([paint(printable(title), "cyan", bold=True), *lines] if title and lines else lines)


def _cell(heading: str, text: str, width: int) -> str:
    colour = COLOURS.get(text.partition(" ")[0]) if heading in _COLOURED else None
    return paint(text, colour) + " " * (width - _width(text))


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)
