"""Whether running allocs can take a new version of their job in place."""

from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.declaration import Block, declared_fields
from roust_protocol.model.job import Group, Job, Task


def changes_forcing_replacement(old: Job, new: Job, group: str) -> tuple[str, ...]:
    """The changed fields, such as "task.env", that the group's allocs cannot take in place."""
    before, after = old.group(group), new.group(group)
    if before is None or after is None:
        return ("group",)
    around = _differences(replace(old, groups=()), replace(new, groups=()), "job.")
    changes = dict.fromkeys([*around, *_differences(before, after, "")])
    if _meta_of_tasks(old, before) == _meta_of_tasks(new, after):  # it has only moved, or is overridden
        return tuple(path for path in changes if path.rpartition(".")[2] != "meta")
    return tuple(changes)


def _meta_of_tasks(job: Job, group: Group) -> dict[str, dict[str, str]]:
    return {task.name: job.meta_of(group, task) for task in group.tasks}


def _differences(old: Block, new: Block, prefix: str) -> Iterator[str]:
    for declared in declared_fields(type(old)):
        before, after = getattr(old, declared.name), getattr(new, declared.name)
        if declared.field.in_place or before == after:
            continue
        path = prefix + declared.hcl
        if isinstance(before, Block) and isinstance(after, Block):
            yield from _differences(before, after, path + ".")
        elif (olds := _by_name(before)) and olds.keys() == (news := _by_name(after)).keys():
            for name in olds:
                yield from _differences(olds[name], news[name], path + ".")
        else:
            yield path


def _by_name(value: object) -> dict[str, Block]:
    """Tasks are matched by name, so that reordering them changes nothing."""
    items = value if isinstance(value, tuple) else ()
    return {item.name: item for item in items if isinstance(item, Task)}
