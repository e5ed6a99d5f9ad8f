"""Allocs on nodes that have gone silent, and what becomes of them when the nodes return."""

from msgspec.structs import replace

from roust_protocol.model.job import Group, GroupKey
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import AwaitingReturn, NodeLost, NodeReturned
from roust_server.scheduler.plan import Plan
from roust_server.state.lookup import group_of

SELF_STOP_MARGIN = 2.0  # allowed for a cut-off node's timer to be late


def expire_unknown(plan: Plan, group: Group, unknown: list[Alloc]) -> None:
    """Give up on allocs that have been unknown for `lost_after`, if they may be replaced at all."""
    policy, deadlines = group.disconnect, []
    for alloc in unknown:
        assert alloc.cut_off_at is not None
        deadline = alloc.cut_off_at + policy.lost_after
        if policy.replace and plan.now >= deadline:
            plan.record_stop(alloc, NodeLost(alloc.node))
        else:
            deadlines.append(deadline)
    if deadlines:
        until = min(deadlines) if policy.replace else None
        plan.wait(AwaitingReturn(GroupKey(plan.spec.key, group.name), len(deadlines), until), until)


def self_stopped_at(plan: Plan, alloc: Alloc) -> float:
    """When a cut-off alloc has surely been stopped by its own node; 0 if it never asked to be."""
    group = group_of(plan.state, alloc)
    if alloc.cut_off_at is None or not group.disconnect.stop_on_client_after:
        return 0.0
    # An earlier leader's clock is not ours, so the count starts again at a takeover.
    since = max(alloc.cut_off_at, plan.state.cluster.led_since)
    longest_stop = max(task.kill_timeout for task in group.tasks)
    return since + group.disconnect.stop_on_client_after + longest_stop + SELF_STOP_MARGIN


def reunite(plan: Plan, group: Group, chain: list[Alloc]) -> None:
    """Once an original is back, keep one alloc of a slot's chain of replacements, oldest first."""
    returned = [alloc for alloc in chain if alloc.next and alloc.cut_off_at is None]
    if not returned:
        return
    kept = next(alloc for alloc in chain if not alloc.next)
    for original in reversed(returned):
        if _prefers_original(plan, group, original, kept):
            kept = original
    because = NodeReturned(returned[0].node, kept.id)
    for alloc in chain:
        if alloc is kept:
            if alloc.next:
                plan.put(replace(alloc, next=""))
        elif kept.next or alloc.cut_off_at is None:
            loser = replace(alloc, next=alloc.next or kept.id)
            if not plan.put(loser).stopped_because:
                plan.record_stop(loser, because)


def _prefers_original(plan: Plan, group: Group, original: Alloc, replacement: Alloc) -> bool:
    if original.progress.succeeded or replacement.progress.succeeded:
        return not replacement.progress.succeeded and not plan.outdated_by(original)
    if not original.live:
        return False
    if replacement.stopped_because or not replacement.live:
        return True
    if group.disconnect.reconcile == "keep_replacement":
        return False
    if original.serving != replacement.serving:
        return original.serving
    if bool(plan.outdated_by(original)) != bool(plan.outdated_by(replacement)):
        return not plan.outdated_by(original)
    match group.disconnect.reconcile:
        case "best_score":
            return original.score >= replacement.score
        case "longest_running":
            return _running_since(original, plan.now) <= _running_since(replacement, plan.now)
    return True


def _running_since(alloc: Alloc, now: float) -> float:
    return max((task.started_at or now for task in alloc.progress.tasks.values()), default=now)
