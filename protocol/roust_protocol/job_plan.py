"""What running a job would do."""

from typing import Literal

from msgspec import Struct

from roust_protocol.diffs import Diff
from roust_protocol.model.job import GroupKey, JobKey
from roust_protocol.reasons import Reason
from roust_protocol.waits import AwaitingJob, NextLaunch, NoRoom, Paced, Sparing, Wait

MAX_MOVES = 1000  # in each list of a plan. Its counts are of all

Action = Literal["place", "update", "replace", "stop", "preempt"]


class Move(Struct, frozen=True, gc=False):
    """What would become of one alloc. An update is in place."""

    action: Action
    group: GroupKey
    index: int
    alloc: str  # the id of the one that runs now, and its node; both are empty for a placement
    node: str
    to: str  # where the new one would be placed; empty if there would be none
    because: Reason

    @property
    def name(self) -> str:
        return f"{self.group}[{self.index}]"


class GroupPlan(Struct, frozen=True, gc=False):
    """Numbers of allocs."""

    place: int = 0
    update: int = 0
    replace: int = 0
    stop: int = 0
    keep: int = 0  # they run on as they are
    no_room: int = 0  # wanted, but neither placed nor replaced


class JobPlan(Struct, frozen=True, kw_only=True):
    job: JobKey
    check_index: int  # give it to `run_job`, which then refuses if the job has changed since the plan
    version: int  # that the job would be at
    diff: Diff | None  # None if the token may not read the job that is stored
    groups: dict[str, GroupPlan]
    moves: list[Move]  # of its own allocs, if the token may read the job
    preempted: int  # allocs of other jobs
    preemptions: list[Move]  # those of them that the token may read
    waits: list[Wait]  # what the job would be left waiting for
    warnings: tuple[str, ...]  # about the job
    caveats: list[str]  # about the plan: where it is rough, or leaves something out

    @property
    def changes_allocs(self) -> bool:
        """Some would be started or stopped, now or once nothing stands in the way."""
        is_held_up = any(isinstance(wait, NoRoom | Paced | Sparing) for wait in self.waits)
        return is_held_up or any(group.place or group.replace or group.stop for group in self.groups.values())

    @property
    def no_room(self) -> list[NoRoom]:
        return [wait for wait in self.waits if isinstance(wait, NoRoom)]

    @property
    def after(self) -> list[AwaitingJob]:
        """Its allocs would wait for these jobs. The plan shows what would follow, in today's room."""
        return [wait for wait in self.waits if isinstance(wait, AwaitingJob)]

    @property
    def next_launch(self) -> float | None:
        return next((wait.at for wait in self.waits if isinstance(wait, NextLaunch)), None)
