"""How far some work has got, apart from how that is drawn."""

from collections.abc import Sequence
from typing import NamedTuple

from roust.verdicts import Verdict
from roust_cli.wording import short
from roust_protocol.model.progress import TaskState
from roust_protocol.model.records import Alloc


class Meter(NamedTuple):
    label: str
    done: int
    total: int
    text: str


class AllocRow(NamedTuple):
    name: str
    id: str
    version: int
    node: str
    state: str
    detail: str

    @classmethod
    def of(cls, alloc: Alloc) -> "AllocRow":
        return cls(alloc.name, short(alloc.id), alloc.version, alloc.node, *_state(alloc))


class Frame(NamedTuple):
    meters: Sequence[Meter] = ()
    allocs: Sequence[AllocRow] = ()
    waits: Sequence[object] = ()
    verdict: Verdict | None = None  # the last frame has one


def _state(alloc: Alloc) -> tuple[str, str]:
    tasks = alloc.progress.tasks.values()
    if alloc.progress.succeeded:
        return "succeeded", ""
    if alloc.status == "failed":
        return "failed", next((_last_exit(task) for task in tasks if task.ending == "failed"), "")
    if alloc.stopped_because and alloc.status != "lost":
        return "stopping" if alloc.live else "stopped", str(alloc.stopped_because)
    if alloc.live and (task := next((t for t in tasks if t.state == "pending" and t.restarts), None)):
        return "restarting", f"{_last_exit(task)}. {task.events[-1].message}"
    return "healthy" if alloc.available else alloc.status, ""


def _last_exit(task: TaskState) -> str:
    return next((e.message for e in reversed(task.events) if e.type in ("Terminated", "Driver Failure")), "")
