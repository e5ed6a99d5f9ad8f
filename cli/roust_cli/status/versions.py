"""A job's versions, and what changed between them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from roust_cli.tables import fields, show, table
from roust_cli.terminal import paint, printable
from roust_cli.wording import relative, when
from roust_protocol.durations import format_duration
from roust_protocol.job_diff import Diff, FieldDiff
from roust_protocol.model.declaration import Block, declared_fields
from roust_protocol.model.job import Job
from roust_protocol.model.records import JobVersion

_MARKS = {"Added": ("+", "green"), "Deleted": ("-", "red"), "Edited": ("~", "yellow")}


def show_versions(versions: Sequence[JobVersion]) -> None:
    rows = (
        (v.version, v.created_index, _stable(v), relative(v.submitted_at), v.submitted_by, _note(v))
        for v in versions
    )
    show(table(("Version", "Index", "Stable", "Submitted", "By", "Note"), rows))


def show_changes(versions: Sequence[JobVersion], diffs: Mapping[int, tuple[int, Diff]]) -> None:
    """Each version's diff comes with the version that it is from."""
    sections = []
    for version in versions:
        about = {
            "Version": version.version,
            "Index": version.created_index,
            "Stable": _stable(version),
            "Submitted": when(version.submitted_at),
            "By": version.submitted_by,
            "Note": _note(version),
        }
        lines = [fields(about)]
        if version.version in diffs:
            base, diff = diffs[version.version]
            changes = list(_lines(diff, "  "))
            lines += [
                paint(f"{'Changes' if changes else 'No changes'} from version {base}", bold=True),
                *changes,
            ]
        sections.append("\n".join(lines))
    show(*sections)


def _stable(version: JobVersion) -> str:
    return "" if version.spec.type != "service" else "yes" if version.stable else "no"


def _note(version: JobVersion) -> str:
    return ": ".join(filter(None, (version.scaled and f"scaled {version.scaled}", version.message)))


def _lines(diff: Diff, indent: str) -> Iterator[str]:
    for field in diff.fields:
        yield indent + _marked(field.kind, f"{field.name}: {_values(field)}")
    for word, inner in (("", diff.parts), ("Group ", diff.groups), ("Task ", diff.tasks)):
        for part in inner:
            yield indent + _marked(part.kind, word + part.name)
            yield from _lines(part, indent + "  ")


def _values(field: FieldDiff) -> str:
    values = [field.old] * (field.kind != "Added") + [field.new] * (field.kind != "Deleted")
    if field.name in _durations(Job):
        values = [format_duration(int(value) / 1e9) if value.isdecimal() else value for value in values]
    return " -> ".join(value or '""' for value in values)


@cache
def _durations(block: type[Block]) -> set[str]:
    """The fields that Nomad's JSON holds in nanoseconds."""
    declared = declared_fields(block)
    own = {each.json for each in declared if each.field.duration}
    return own.union(*(_durations(each.block) for each in declared if each.block))


def _marked(kind: str, text: str) -> str:
    mark, colour = _MARKS[kind]
    return paint(f"{mark} {printable(text)}", colour)
