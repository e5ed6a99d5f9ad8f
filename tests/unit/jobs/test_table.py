"""The table in docs/job-files.md is the model's."""

from pathlib import Path

from msgspec import NODEFAULT

from roust_protocol.durations import format_duration
from roust_protocol.model.declaration import declared_fields, noun_of
from roust_protocol.model.drivers import DRIVER_SCHEMAS, LATER_DRIVERS
from roust_protocol.model.job import Job
from tests.unit.jobs.sources import blocks_within

PAGE = Path(__file__).parents[3] / "docs" / "job-files.md"


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def with_default(declared):
    default = declared.default
    if default is NODEFAULT:
        return f"`{declared.hcl}` (required)"
    if declared.block or declared.field.deprecated or default in ("", (), {}, None):
        return f"`{declared.hcl}`"
    shown = format_duration(default) if declared.field.duration else str(default)
    shown = shown.lower() if isinstance(default, bool) else shown
    return f"`{declared.hcl}` ({listed(default) if isinstance(default, tuple) else shown})"


def row(name, kind, supported):
    """Nothing within a block that roust lacks is supported, so its planned fields are yet to come."""
    now, later, never = [], [], []
    for declared in declared_fields(kind):
        field = declared.field
        if (field.label and kind is not Job) or " " in declared.hcl:
            continue
        if field.never:
            never.append(f"`{declared.hcl}`")
        elif supported and declared.is_supported:
            now.append(with_default(declared))
            later += [f'`{declared.hcl} = "{value}"`' for value in field.only]
        else:
            later.append(f"`{declared.hcl}`")
    return f"| {name} | " + " | ".join(", ".join(cell) for cell in (now, later, never)) + " |"


def table():
    supported = blocks_within(Job, lambda declared: declared.is_supported)
    planned = blocks_within(Job, lambda declared: not declared.field.never)
    rows = ["| Block | Supported (default) | Not yet | Not planned |", "|---|---|---|---|"]
    rows += [row(f"`{noun_of(kind)}`", kind, True) for kind in supported]
    rows.append(f"| `driver` | {listed(DRIVER_SCHEMAS)} | {listed(LATER_DRIVERS)} | any other |")
    drivers = DRIVER_SCHEMAS | LATER_DRIVERS
    for schema in dict.fromkeys(drivers.values()):
        names = listed(name for name in drivers if drivers[name] is schema)
        rows.append(row(f"`config` of {names}", schema, schema in DRIVER_SCHEMAS.values()))
    rows += [row(f"`{noun_of(kind)}`", kind, False) for kind in planned if kind not in supported]
    return "\n".join(rows)


def test_the_manual_lists_what_is_and_is_not_supported():
    assert f"\n\n{table()}\n\n" in PAGE.read_text(), "run `python -m tests.unit.jobs.test_table`"


if __name__ == "__main__":
    heading = table().partition("\n")[0]
    before, _, rest = PAGE.read_text().partition(heading)
    PAGE.write_text(before + table() + rest[rest.index("\n\n") :])
