"""Plans of jobs."""

from collections import Counter
from datetime import UTC, datetime

from msgspec.structs import replace

from roust_gateway.shapes.common import Json
from roust_gateway.shapes.diffs import job_diff
from roust_gateway.shapes.evaluations import placement_failure
from roust_protocol.diffs import Diff
from roust_protocol.job_plan import GroupPlan, JobPlan, Move
from roust_protocol.model.ids import node_id
from roust_protocol.reasons import Preempted

_UPDATES = {
    "Place": "create",
    "Stop": "destroy",
    "InPlaceUpdate": "in-place update",
    "DestructiveUpdate": "create/destroy update",
    "Ignore": "ignore",
}


def job_plan(plan: JobPlan, with_diff: bool, index: int) -> Json:
    victims = _victims(plan)
    desired = {name: _desired(plan, name, group, victims[name]) for name, group in plan.groups.items()}
    launch = plan.next_launch and datetime.fromtimestamp(plan.next_launch, UTC)
    return {
        "JobModifyIndex": plan.check_index,
        "Diff": _diff(plan, desired) if with_diff else None,
        "Annotations": {
            "DesiredTGUpdates": desired,
            "PreemptedAllocs": list(map(_preempted, plan.preemptions)) or None,
        },
        "FailedTGAllocs": {wait.group.name: placement_failure(wait) for wait in plan.no_room} or None,
        "CreatedEvals": None,
        "NextPeriodicLaunch": launch,
        "Warnings": "\n".join(
            (*plan.warnings, *plan.caveats, *(f"it would first be {w}" for w in plan.after))
        ),
        "Index": index,
    }


def _victims(plan: JobPlan) -> Counter[str]:
    """By the group that evicts them. Where the plan does not say, it is the first that gains allocs."""
    evictors = (move.because.by for move in plan.preemptions if isinstance(move.because, Preempted))
    victims = Counter(by.name for by in evictors if by and by.job == plan.job)
    first = next((name for name, group in plan.groups.items() if group.place or group.replace), "")
    victims[first] += plan.preempted - victims.total()
    return victims


def _desired(plan: JobPlan, name: str, group: GroupPlan, victims: int) -> Json:
    """Nomad's numbers are of what is wanted, whether or not it would fit."""
    stuck = sum(wait.missing for wait in plan.no_room if wait.for_update and wait.group.name == name)
    return {
        "Place": group.place + group.no_room - stuck,
        "Stop": group.stop,
        "InPlaceUpdate": group.update,
        "DestructiveUpdate": group.replace + stuck,
        "Ignore": group.keep - stuck,
        "Preemptions": victims,
        "Migrate": 0,
        "Canary": 0,
    }


def _diff(plan: JobPlan, desired: dict[str, Json]) -> Json:
    """Every group is in it, since that is where Nomad's CLI shows the numbers."""
    diff = plan.diff or _unchanged(plan.job.id)
    groups = {name: _unchanged(name) for name in desired} | {group.name: group for group in diff.groups}
    updates = {
        name: {word: numbers[key] for key, word in _UPDATES.items() if numbers[key]}
        for name, numbers in desired.items()
    }
    return job_diff(replace(diff, groups=list(groups.values())), updates)


def _unchanged(name: str) -> Diff:
    return Diff("None", name, "", None, [], [], [], [])


def _preempted(move: Move) -> Json:
    job = move.group.job
    return {
        "ID": move.alloc,
        "Name": f"{job.id}.{move.group.name}[{move.index}]",
        "Namespace": job.namespace,
        "JobID": job.id,
        "TaskGroup": move.group.name,
        "NodeID": node_id(move.node),
        "NodeName": move.node,
    }
