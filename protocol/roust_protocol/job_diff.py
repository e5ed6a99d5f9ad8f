"""What changed between two versions of a job, field by field, under the names of Nomad's JSON."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, json

from roust_protocol.model.job import Job
from roust_protocol.nomad_json import encode_job

Kind = Literal["Added", "Deleted", "Edited", "None"]
_Json = dict[str, Any]

_MAPS = ("Env", "Meta")  # their keys are the user's own


class FieldDiff(Struct, frozen=True):
    kind: Kind
    name: str
    old: str
    new: str


class Diff(Struct, frozen=True):
    """Of a job, a group, a task, or a block within one. It holds only what differs."""

    kind: Kind
    name: str
    fields: list[FieldDiff]
    parts: list["Diff"]
    groups: list["Diff"]
    tasks: list["Diff"]


def diff_jobs(old: Job, new: Job) -> Diff:
    return _diff(new.id, encode_job(old), encode_job(new))


def _diff(name: str, old: _Json | None, new: _Json | None) -> Diff:
    diff = Diff(_kind(old, new), name, [], [], [], [])
    for key, before, after in _changed(old or {}, new or {}):
        if key in ("TaskGroups", "Tasks"):
            named = ({block["Name"]: block for block in blocks or ()} for blocks in (before, after))
            (diff.tasks if key == "Tasks" else diff.groups).extend(_diff(*c) for c in _changed(*named))
        else:
            _add(diff, key, before, after)
    return diff


def _add(diff: Diff, name: str, old: Any, new: Any) -> None:
    shapes = {type(value) for value in (old, new) if value is not None}
    if shapes == {dict} and name not in _MAPS:
        diff.parts.append(_diff(name, old, new))
    elif shapes == {dict} or shapes <= {list, tuple}:
        items = (value if isinstance(value, dict) else dict(enumerate(value or ())) for value in (old, new))
        for key, before, after in _changed(*items):
            _add(diff, f"{name}[{key}]", before, after)
    else:
        diff.fields.append(FieldDiff(_kind(old, new), name, _text(old), _text(new)))


def _changed(old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield key, old.get(key), new.get(key)


def _kind(old: object, new: object) -> Kind:
    return "None" if old == new else "Added" if old is None else "Deleted" if new is None else "Edited"


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.encode(value).decode()
