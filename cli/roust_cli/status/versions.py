"""A job's versions, and what changed between them."""

from collections.abc import Mapping, Sequence

from roust_cli.status.diffs import diff_lines
from roust_cli.tables import fields, show, table
from roust_cli.terminal import paint
from roust_cli.wording import relative, when
from roust_protocol.diffs import Diff
from roust_protocol.model.records import JobVersion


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
            changes = list(diff_lines(diff, effects=False))
            lines += [
                paint(f"{'Changes' if changes else 'No changes'} from version {base}", bold=True),
                *changes,
            ]
        sections.append("\n".join(lines))
    show(*sections)


def _stable(version: JobVersion) -> str:
    return "" if version.spec.is_batch else "yes" if version.stable else "no"


def _note(version: JobVersion) -> str:
    return ": ".join(filter(None, (version.scaled and f"scaled {version.scaled}", version.message)))
