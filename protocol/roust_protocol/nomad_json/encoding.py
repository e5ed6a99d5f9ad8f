"""From the model to the JSON that Nomad's server returns, with defaults and inheritance filled in."""

from base64 import b64encode
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import NODEFAULT, structs

from roust_protocol.model.declaration import Block, Declared, declared_fields
from roust_protocol.model.job import Group, Job, Resources, Update
from roust_protocol.nomad_json.keys import EXTRAS, NANOSECONDS, Document

_Encode = Callable[[Any], Any]


def encode_job(job: Job) -> Document:
    """As `GET /v1/job/:id` returns it, with blanks for its status, version, times and indexes."""
    groups = tuple([_with_policies(job, group) for group in job.groups])
    name = job.name or job.id
    data = encode_block(
        structs.replace(job, name=name, groups=groups, reschedule=None, update=None, migrate=None)
    )
    data["Update"] = _update_summary(job)
    if job.parent:
        data |= {
            "ParentID": job.parent,
            "Dispatched": job.dispatched,
            "DispatchIdempotencyToken": job.idempotency_token,
            "Payload": b64encode(job.payload).decode() or None,
        }
    return data


def same_job(old: Job, new: Job) -> bool:
    """Whether they differ only in what they leave to defaults and inheritance."""
    return old == new or encode_job(old) == encode_job(new)


def encode_value(declared: Declared, value: Any) -> Any:
    return _encoder(declared)(value)


def _with_policies(job: Job, group: Group) -> Group:
    tasks = tuple([structs.replace(task, restart=job.restart_of(group, task)) for task in group.tasks])
    return structs.replace(
        group,
        tasks=tasks,
        restart=job.restart_of(group),
        reschedule=job.reschedule_of(group) if job.type in ("service", "batch") else group.reschedule,
        update=job.update_of(group) if job.type in ("service", "system") else group.update,
        migrate=job.migrate_of(group) if job.type == "service" else group.migrate,
    )


def _update_summary(job: Job) -> Document:
    """Of a job's own update block, the server keeps two fields, and only if it paces anything."""
    update = job.update or Update()
    paced = update.max_parallel and job.type in ("service", "system")
    kept = ("Stagger", "MaxParallel") if paced else ()
    return {key: value if key in kept else type(value)() for key, value in encode_block(update).items()}


def encode_block(block: Block) -> Document:
    defaults, fields = _plan(type(block))
    data = defaults.copy()
    for value, (key, default, encode) in zip(structs.astuple(block), fields, strict=False):
        if value is not default and value != default:
            data[key] = encode(value)
    if type(block) is Resources and block.cores and block.cpu == defaults["CPU"]:
        data["CPU"] = 0
    return data


@cache
def _plan(kind: type[Block]) -> tuple[Document, list[tuple[str, Any, _Encode]]]:
    """The object of a block that sets nothing, and how to write each field that it does set."""
    defaults: Document = {key: extra.blank for key, extra in EXTRAS.get(kind, {}).items()}
    fields = []
    for declared in declared_fields(kind):
        default, encode = declared.default, _encoder(declared)
        if declared.field.served is not ...:
            defaults[declared.json] = declared.field.served
        elif isinstance(default, Block | tuple) and default:
            default = NODEFAULT  # written anew each time, so that no two documents share it
        elif default is not NODEFAULT and declared.unset != "absent":
            defaults[declared.json] = None if default in (None, (), {}) else encode(default)
        fields.append((declared.json, default, encode))
    return defaults, fields


def _encoder(declared: Declared) -> _Encode:
    if declared.field.keyed:
        return lambda blocks: {block.name: encode_block(block) for block in blocks}
    if declared.block:
        return (lambda blocks: list(map(encode_block, blocks))) if declared.origin is tuple else encode_block
    if declared.field.duration:
        return lambda seconds: round(seconds * NANOSECONDS)
    return _as_json if declared.origin in (tuple, dict) else lambda value: value


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return list(map(_as_json, value)) if isinstance(value, tuple | list) else value
