"""What a forecast comes to: each alloc from how it stood at the start to how it stands at the end."""

from roust_protocol.job_plan import Action, Move
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Preempted, Submitted
from roust_server.forecast.play import Forecast


def move_of(forecast: Forecast, alloc_id: str) -> Move | None:
    """A replacement is one move, which is told of the old alloc."""
    was, now = forecast.before[alloc_id], forecast.state.allocs.get(alloc_id)
    if now is None:
        return None
    if was is None:
        if now.stopped_because or _replaces_one_that_ran(forecast, now):
            return None
        return Move("place", now.group_key, now.index, "", "", now.node, now.placed_because)
    if not _is_meant_to_run(was):
        return None
    if because := now.stopped_because:
        to = _node_of_successor(forecast, now)
        action: Action = "preempt" if isinstance(because, Preempted) else "replace" if to else "stop"
        return Move(action, now.group_key, now.index, now.id, now.node, to, because)
    if now.version != was.version:
        return Move("update", now.group_key, now.index, now.id, now.node, "", Submitted(now.version))
    return None


def _is_meant_to_run(alloc: Alloc) -> bool:
    return alloc.live and not alloc.stopped_because


def _replaces_one_that_ran(forecast: Forecast, alloc: Alloc) -> bool:
    while alloc.previous in forecast.before:
        if was := forecast.before[alloc.previous]:
            return _is_meant_to_run(was)
        alloc = forecast.state.allocs[alloc.previous]
    return False


def _node_of_successor(forecast: Forecast, alloc: Alloc) -> str:
    """A successor that had not been placed in its stead only took a slot that it had given up."""
    while (successor := forecast.state.allocs.get(alloc.next)) and successor.previous == alloc.id:
        alloc = successor
    return "" if alloc.stopped_because else alloc.node
