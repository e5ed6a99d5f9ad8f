"""What a node knows about an alloc. The bounds keep one node's nonsense out of the cluster's state."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

KEPT_EVENTS = 10
MAX_TASKS = 100  # in one group
MAX_TEXT = 1024

Time = Annotated[float, Meta(ge=0, le=2**36)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]


class TaskEvent(Struct, frozen=True, omit_defaults=True, gc=False):
    at: Time
    type: Text
    message: Text
    exit_code: Count | None = None


class TaskState(Struct, frozen=True, omit_defaults=True, gc=False):
    state: Literal["pending", "running", "dead"] = "pending"
    ending: Literal["succeeded", "failed", "killed"] | None = None
    exit_code: Count | None = None  # of the latest exit
    restarts: Count = 0
    started_at: Time | None = None
    finished_at: Time | None = None
    events: Annotated[tuple[TaskEvent, ...], Meta(max_length=KEPT_EVENTS)] = ()


class Progress(Struct, frozen=True, omit_defaults=True, gc=False):
    """With no tasks, it says that the node was told to stop an alloc that it never had."""

    revision: Count = 0
    tasks: Annotated[dict[Text, TaskState], Meta(max_length=MAX_TASKS)] = {}
    healthy: bool | None = None  # None until every task has run for min_healthy_time
    obeyed: Count = 0  # the serial of the last action carried out
    overdue: bool = False  # it has been unhealthy for its healthy_deadline

    @property
    def exited(self) -> bool:
        return self.revision > 0 and all(task.state == "dead" for task in self.tasks.values())

    @property
    def succeeded(self) -> bool:
        return bool(self.tasks) and all(task.ending == "succeeded" for task in self.tasks.values())

    @property
    def status(self) -> Literal["pending", "running", "complete", "failed"]:
        if self.exited:
            return "failed" if any(task.ending == "failed" for task in self.tasks.values()) else "complete"
        return "running" if any(task.state == "running" for task in self.tasks.values()) else "pending"
