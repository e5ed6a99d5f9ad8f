"""A diff of a job, under the names of its file."""

from collections.abc import Iterator

from roust_cli.terminal import paint, printable
from roust_protocol.diffs import Diff, Effect, FieldDiff, Kind

_MARKS = {"Added": ("+", "green"), "Deleted": ("-", "red"), "Edited": ("~", "yellow")}
_EFFECTS: dict[Effect, tuple[str, str]] = {
    "in place": ("in place", "cyan"),
    "replacement": ("forces replacement", "magenta"),
    "create": ("creates allocs", "green"),
    "destroy": ("destroys allocs", "red"),
}


def diff_lines(diff: Diff, *, effects: bool, indent: str = "  ") -> Iterator[str]:
    """Of what is within it."""
    for field in diff.fields:
        yield indent + _marked(field.kind, _assignment(field), field.forces if effects else None)
    for block in (*diff.parts, *diff.groups, *diff.tasks):
        yield from block_lines(block, effects=effects, indent=indent)


def block_lines(diff: Diff, *, effects: bool, indent: str = "") -> Iterator[str]:
    yield indent + _marked(diff.kind, diff.written, diff.forces if effects else None)
    yield from diff_lines(diff, effects=effects, indent=indent + "  ")


def _assignment(field: FieldDiff) -> str:
    written = field.written
    return f"{written.name} = {' -> '.join(filter(None, (written.old, written.new)))}"


def _marked(kind: Kind, text: str, forces: Effect | None) -> str:
    mark, colour = _MARKS[kind]
    line = paint(f"{mark} {printable(text)}", colour)
    if forces is None:
        return line
    words, colour = _EFFECTS[forces]
    return f"{line}  {paint(f'({words})', colour, bold=forces != 'in place')}"
