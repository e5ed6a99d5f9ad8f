"""Allocs on nodes that have gone silent, and what becomes of them when the nodes return."""

from collections.abc import Iterable

from msgspec.structs import replace

from roust_protocol.model.job import Group
from roust_protocol.model.records import Alloc, Slot
from roust_protocol.reasons import JobStopped, NodeLost, NodeReturned
from roust_protocol.waits import AwaitingReturn
from roust_server.scheduler.gate import dismiss
from roust_server.scheduler.plan import Plan
from roust_server.state.group_state import GroupState, Standing
from roust_server.state.lookup import group_of

SELF_STOP_MARGIN = 2.0  # allowed for a cut-off node's timer to be late


def expire_unknown(plan: Plan, group: Group, allocs: GroupState) -> None:
    """Give up on allocs that have been unknown for `lost_after`, if they may be replaced at all."""
    policy, deadlines = group.disconnect, []
    for alloc in (*_oldest_first(allocs.originals.values()), *allocs.allocs(Standing.UNKNOWN)):
        assert alloc.cut_off_at is not None
        deadline = alloc.cut_off_at + policy.lost_after
        if policy.replace and plan.now >= deadline:
            plan.record_stop(alloc, NodeLost(alloc.node))
        else:
            deadlines.append(deadline)
    if deadlines:
        until = min(deadlines) if policy.replace else None
        plan.wait(AwaitingReturn(plan.key(group), len(deadlines), until), until)


def self_stopped_at(plan: Plan, alloc: Alloc) -> float:
    """When a cut-off alloc has surely been stopped by its own node; 0 if it never asked to be."""
    group = group_of(plan.state, alloc)
    if alloc.cut_off_at is None or not group.disconnect.stop_on_client_after:
        return 0.0
    # An earlier leader's clock is not ours, so the count starts again at a takeover.
    since = max(alloc.cut_off_at, plan.state.cluster.led_since)
    # The node may have missed an update in place, and be going by an earlier version.
    groups = (version.spec.group(group.name) or group for version in plan.job.versions.values())
    return since + max(map(_self_stop_time, groups)) + SELF_STOP_MARGIN


def _self_stop_time(group: Group) -> float:
    return group.disconnect.stop_on_client_after + max(task.kill_timeout for task in group.tasks)


def reunite(plan: Plan, group: Group, allocs: GroupState) -> None:
    """Once an original is back, keep one alloc of its slot's chain of replacements."""
    chains: dict[Slot, list[Alloc]] = {}
    for original in _oldest_first(allocs.originals.values()):
        chains.setdefault(original.slot, []).append(original)
    for slot, originals in chains.items():
        if slot not in allocs.filled:
            dismiss(plan, originals, allocs.retired[slot].stopped_because or JobStopped())
        elif any(original.cut_off_at is None for original in originals):
            _keep_one(plan, group, originals, allocs.filled[slot])


def _keep_one(plan: Plan, group: Group, originals: list[Alloc], newest: Alloc) -> None:
    returned, kept = [alloc for alloc in originals if alloc.cut_off_at is None], newest
    for original in reversed(returned):
        if _prefers_original(plan, group, original, kept):
            kept = original
    # If the newest wins, originals that are still cut off keep their chance.
    losers = returned if kept is newest else [alloc for alloc in (*originals, newest) if alloc is not kept]
    for loser in losers:
        plan.record_stop(replace(loser, next=loser.next or kept.id), NodeReturned(returned[0].node, kept.id))
    plan.put(replace(kept, next=""))


def _oldest_first(allocs: Iterable[Alloc]) -> list[Alloc]:
    return sorted(allocs, key=lambda alloc: (alloc.created_at, alloc.id))


def _prefers_original(plan: Plan, group: Group, original: Alloc, replacement: Alloc) -> bool:
    if original.progress.succeeded or replacement.progress.succeeded:
        return not replacement.progress.succeeded and not plan.outdated_by(group, original.version)
    if not original.live:
        return False
    if replacement.stopped_because or not replacement.live:
        return True
    if group.disconnect.reconcile == "keep_replacement":
        return False
    if original.serving != replacement.serving:
        return original.serving
    if bool(plan.outdated_by(group, original.version)) != bool(plan.outdated_by(group, replacement.version)):
        return not plan.outdated_by(group, original.version)
    match group.disconnect.reconcile:
        case "best_score":
            return original.score >= replacement.score
        case "longest_running":
            return _running_since(original, plan.now) <= _running_since(replacement, plan.now)
    return True


def _running_since(alloc: Alloc, now: float) -> float:
    return max((task.started_at or now for task in alloc.progress.tasks.values()), default=now)
