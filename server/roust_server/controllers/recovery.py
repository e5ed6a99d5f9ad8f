"""Recovery: the state is older than what the nodes run, so the cluster changes nothing until it knows."""

from msgspec.structs import replace

from roust_protocol import commands
from roust_protocol.errors import Refused
from roust_protocol.reasons import Ahead, YetToRejoin, some_of
from roust_protocol.timings import DAY
from roust_server.controllers.nodes import with_status
from roust_server.state.changes import Change
from roust_server.state.state import State

_WORST_CLOCK = 100 * 365 * DAY

_MovesWork = (
    commands.RunJob
    | commands.ScaleJob
    | commands.RevertJob
    | commands.StopJob
    | commands.EvaluateJob
    | commands.DispatchJob
    | commands.ForceLaunch
    | commands.DeleteNamespace
    | commands.CollectGarbage
    | commands.ActOnAlloc
    | commands.DrainNode
    | commands.CancelDrain
)


def begin(state: State, now: float) -> list[Change]:
    cluster = replace(state.cluster, incarnation=_next_incarnation(state, now), recovering=True)
    expected = (node for node in state.nodes.values() if node.status != "down")
    return [cluster, *(with_status(node, "rejoining", YetToRejoin(), now) for node in expected)]


def end(state: State) -> list[Change]:
    return [replace(state.cluster, recovering=False)] if state.cluster.recovering else []


def awaited(state: State) -> tuple[str, ...]:
    nodes = state.nodes.values() if state.cluster.recovering else ()
    return tuple(node.name for node in nodes if node.status in ("rejoining", "ahead"))


def check_allowed(state: State, command: commands.Command) -> None:
    if not (state.cluster.recovering and isinstance(command, _MovesWork)):
        return
    nodes = some_of(awaited(state)) or "any nodes that it does not know of"
    raise Refused(
        f"the cluster is recovering, and waits to hear from {nodes};"
        " try again shortly, or run `roust cluster resume` to go on without them"
    )


def _next_incarnation(state: State, now: float) -> int:
    """The time, so that it grows even when one backup is restored twice. A wrong clock can need more."""
    claimed = (node.because.incarnation for node in state.nodes.values() if isinstance(node.because, Ahead))
    believed = min(max(claimed, default=0), _milliseconds(now + _WORST_CLOCK))  # or a node could use them up
    return max(_milliseconds(now), state.cluster.incarnation + 1, believed + 1)


def _milliseconds(at: float) -> int:
    return int(at * 1000)
