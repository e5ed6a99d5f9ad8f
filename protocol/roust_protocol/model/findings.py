"""What is wrong with a job, and in which field."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from roust_protocol.errors import quoted

FieldPath = tuple[str | int, ...]


class Finding(NamedTuple):
    path: FieldPath
    cause: str
    cure: str = ""
    # The rules compute with a job's values, so they cannot be applied to a malformed one.
    level: Literal["warning", "error", "malformed"] = "error"


Findings = Iterator[Finding]


def subject_of(path: FieldPath) -> str:
    """The field as seen from its job, group or task: `resources.cpu`, `config.args[2]`."""
    while len(path) > 2 and path[0] in ("groups", "tasks"):
        path = path[2:]
    return "".join(f"[{s}]" if isinstance(s, int) else f".{quoted(s)[1:-1]}" for s in path)[1:]
