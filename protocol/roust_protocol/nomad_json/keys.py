"""The keys of each block's JSON object: the model's fields, and Nomad's own bookkeeping."""

from functools import cache
from typing import Any, NamedTuple

from roust_protocol.model.declaration import Block, Declared, declared_fields
from roust_protocol.model.findings import FieldPath, dotted
from roust_protocol.model.job import Job
from roust_protocol.model.networking import Network
from roust_protocol.model.unplanned import Scaling

NANOSECONDS = 10**9

Document = dict[str, Any]


class Extra(NamedTuple):
    """A key that no job file can set."""

    blank: object  # as a server shows it
    printed: bool = False  # whether `--output` shows that too, or null
    ignored: bool = True  # whether any value is passed over, as the server's own, or only a blank


EXTRAS: dict[type[Block], dict[str, Extra]] = {
    Job: {
        **dict.fromkeys(("Status", "StatusDescription", "NomadTokenID", "ParentID"), Extra("")),
        **dict.fromkeys(("Version", "SubmitTime", "CreateIndex", "ModifyIndex", "JobModifyIndex"), Extra(0)),
        "Stable": Extra(False),
        "Stop": Extra(False, ignored=False),
        **dict.fromkeys(("ConsulNamespace", "VaultNamespace"), Extra("", ignored=False)),
        "VersionTag": Extra(None),
        "Dispatched": Extra(False, printed=True, ignored=False),
        "DispatchIdempotencyToken": Extra("", ignored=False),
        "Payload": Extra(None, ignored=False),
    },
    Network: dict.fromkeys(("Device", "CIDR", "IP"), Extra("", printed=True, ignored=False)),
    Scaling: {
        **dict.fromkeys(("ID", "Namespace"), Extra("", printed=True)),
        **dict.fromkeys(("CreateIndex", "ModifyIndex"), Extra(0, printed=True)),
        "Target": Extra(None),
    },
}


@cache
def fields_by_key(kind: type[Block]) -> dict[str, Declared]:
    """By their keys in lower case: Go matches keys in any case."""
    return {declared.json.lower(): declared for declared in declared_fields(kind)}


def path_text(path: FieldPath) -> str:
    return dotted(("Job", *json_path(path)))


def json_path(path: FieldPath) -> FieldPath:
    """The keys that lead to a field of the model. Steps that it does not declare stay as they are."""
    kind: type[Block] | None = Job
    steps = []
    for step in path:
        if kind and isinstance(step, str):
            declared = next((d for d in declared_fields(kind) if d.name == step), None)
            kind, step = (declared.block, declared.json) if declared else (None, step)
        steps.append(step)
    return tuple(steps)
