"""What changed between two versions of a job, field by field, and what each change forces."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from msgspec import NODEFAULT, json

from roust_protocol.diffs import Diff, Effect, FieldDiff, Kind, Written
from roust_protocol.durations import format_duration
from roust_protocol.model.compare import changes_forcing_replacement
from roust_protocol.model.declaration import Block, Declared, declared_fields
from roust_protocol.model.job import Group, Job, Task
from roust_protocol.nomad_json import encode_job
from roust_protocol.nomad_json.encoding import encode_value
from roust_protocol.nomad_json.keys import NANOSECONDS, Document


def diff_jobs(old: Job | None, new: Job) -> Diff:
    kept = (group.name for group in new.groups if old and old.group(group.name))
    forcing = {name: changes_forcing_replacement(old, new, name) for name in kept} if old else {}
    comparison = _Comparison(forcing, _bare(old or new), _bare(new))
    place = _Place("job", tuple({path for paths in forcing.values() for path in paths}))
    before, after = encode_job(old) if old else None, encode_job(new)
    return comparison.block(Job, new.id, f"job {_json(new.id)}", before, after, place)


class _Place(NamedTuple):
    """Where in the job a comparison stands."""

    path: str
    forcing: tuple[str, ...]  # the paths whose changes replace allocs
    whole: Kind | None = None  # how a block around it comes or goes

    def of(self, declared: Declared) -> "_Place":
        path = f"{self.path}.{declared.hcl}".lstrip(".")
        return _Place(path, () if declared.field.in_place else self.forcing, self.whole)

    @property
    def forces(self) -> Effect | None:
        if self.whole:
            return None
        here = f"{self.path}."
        replaces = any(here.startswith(f"{path}.") or path.startswith(here) for path in self.forcing)
        return "replacement" if replaces else "in place"


class _Comparison(NamedTuple):
    """It walks Nomad's JSON, in which defaults and inheritance are filled in, by the model's declarations."""

    forcing: dict[str, tuple[str, ...]]  # by group
    bare_before: dict[type[Block], Document]
    bare_after: dict[type[Block], Document]

    def block(self, block: type[Block], name: str, written: str, old: Any, new: Any, place: _Place) -> Diff:
        kind, forces = place.whole or _kind(old, new), None
        if old is None or new is None:
            forces = place.forces
            if forces and block in (Job, Group):
                forces = "destroy" if new is None else "create"
            place = place._replace(whole=kind)
            old = old or self.bare_before.get(block) or _defaults(block)
            new = new or self.bare_after.get(block) or _defaults(block)
        diff = Diff(kind, name, written, forces, [], [], [], [])
        for declared in declared_fields(block):
            before, after = old.get(declared.json), new.get(declared.json)
            if before == after or _is_label(declared):
                continue
            if declared.block:
                into = {Group: diff.groups, Task: diff.tasks}.get(declared.block, diff.parts)
                into += self._blocks(declared, declared.block, before, after, place.of(declared))
            else:
                diff.fields.extend(_fields(declared, before, after, place.of(declared)))
        diff.fields.sort(key=lambda field: field.name)
        return diff

    def _blocks(
        self, declared: Declared, block: type[Block], old: Any, new: Any, place: _Place
    ) -> Iterator[Diff]:
        if declared.origin is not tuple:
            yield self.block(block, declared.json, declared.hcl, old, new, place)
            return
        word = declared.hcl.rpartition(" ")[2]  # a static port is written as a port
        for label, before, after in _paired(block, old, new):
            name = label if block in (Group, Task) else f"{declared.hcl.title()} {label}".strip()
            written = f"{word} {_json(label)}" if label else word
            within = _Place("", self.forcing.get(label, ()), place.whole) if block is Group else place
            yield self.block(block, name, written, before, after, within)


def _fields(declared: Declared, old: Any, new: Any, place: _Place) -> Iterator[FieldDiff]:
    forces = place.forces
    if forces and place.path == "count":
        forces = "create" if new > old else "destroy"
    if place.whole:
        old, new = (None, new) if place.whole == "Added" else (old, None)
    if declared.origin is not dict:
        entries = [(declared.json, declared.hcl, old, new)]
    else:
        old, new = old or {}, new or {}
        keys = old.keys() | new.keys()
        entries = [(f"{declared.json}[{k}]", f"{declared.hcl}.{k}", old.get(k), new.get(k)) for k in keys]
    for name, hcl, before, after in entries:
        if before != after:
            written = Written(hcl, _as_written(declared, before), _as_written(declared, after))
            yield FieldDiff(_kind(before, after), name, _text(before), _text(after), written, forces)


def _paired(block: type[Block], old: Any, new: Any) -> Iterator[tuple[str, Document | None, Document | None]]:
    """The blocks that differ. Those that share a label, or have none, are paired in their order."""
    key = next((declared.json for declared in declared_fields(block) if _is_label(declared)), "")
    by_label: dict[str, tuple[dict[str, Document], ...]] = {}
    for side, blocks in enumerate((old, new)):
        for each in blocks.values() if isinstance(blocks, dict) else blocks or ():
            by_label.setdefault(each.get(key) or "", ({}, {}))[side][_json(each)] = each
    for label, (before, after) in by_label.items():
        gone = (each for text, each in before.items() if text not in after)
        come = (each for text, each in after.items() if text not in before)
        yield from ((label, *pair) for pair in zip_longest(gone, come))


def _is_label(declared: Declared) -> bool:
    """A constraint, an affinity or a spread is best known by its attribute."""
    return declared.field.label or declared.name == "attribute"


def _bare(job: Job) -> dict[type[Block], Document]:
    """What the job, a group of it and a task hold if they set nothing."""
    groups = (Group(name="", tasks=(Task(name="", driver=""),)),)
    bare = encode_job(Job(id=job.id, type=job.type, groups=groups))
    (group,) = bare["TaskGroups"]
    return {
        Job: bare | {"Type": None, "TaskGroups": None},
        Group: group | {"Count": None, "Tasks": None},
        Task: group["Tasks"][0],
    }


def _defaults(block: type[Block]) -> Document:
    declared = declared_fields(block)
    return {d.json: encode_value(d, d.default) for d in declared if d.default not in (NODEFAULT, None)}


def _kind(old: object, new: object) -> Kind:
    return "None" if old == new else "Added" if old is None else "Deleted" if new is None else "Edited"


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else _json(value)


def _as_written(declared: Declared, value: Any) -> str:
    if value is None:
        return ""
    if value == declared.field.served:
        value = declared.default
    return _json(format_duration(value / NANOSECONDS) if declared.field.duration else value)


def _json(value: object) -> str:
    return json.format(json.encode(value, order="sorted"), indent=0).decode()
