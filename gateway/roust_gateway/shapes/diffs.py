"""Diffs of jobs."""

from roust_gateway.shapes.common import Json
from roust_protocol.diffs import Diff, Effect, FieldDiff

_ANNOTATIONS: dict[Effect | None, str] = {
    "in place": "forces in-place update",
    "replacement": "forces create/destroy update",
    "create": "forces create",
    "destroy": "forces destroy",
}


def job_diff(diff: Diff, updates: dict[str, Json] | None = None) -> Json:
    """That of a plan has the `updates` of each group, and says what each change forces."""
    groups = [
        _block(group, updates is not None) | {"Updates": (updates or {}).get(group.name)}
        for group in diff.groups
    ]
    return _block(diff, updates is not None) | {"ID": diff.name, "TaskGroups": groups or None}


def _block(diff: Diff, annotated: bool) -> Json:
    tasks = [
        _block(task, annotated) | {"Annotations": _annotations(_effect_on(task)) if annotated else None}
        for task in diff.tasks
    ]
    return {
        "Type": diff.kind,
        "Name": diff.name,
        "Fields": [_field(field, annotated) for field in diff.fields] or None,
        "Objects": [_block(part, annotated) for part in diff.parts] or None,
        "Tasks": tasks or None,
    }


def _field(field: FieldDiff, annotated: bool) -> Json:
    return {
        "Type": field.kind,
        "Name": field.name,
        "Old": field.old,
        "New": field.new,
        "Annotations": _annotations(field.forces) if annotated else None,
    }


def _effect_on(block: Diff) -> Effect | None:
    """The strongest of those within it."""
    if block.kind != "Edited":
        return block.forces or ("create" if block.kind == "Added" else "destroy")
    within = {*(field.forces for field in block.fields), *map(_effect_on, block.parts)}
    return "replacement" if "replacement" in within else "in place"


def _annotations(forces: Effect | None) -> list[str] | None:
    return [_ANNOTATIONS[forces]] if forces else None
