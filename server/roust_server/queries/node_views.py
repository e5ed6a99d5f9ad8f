"""Nodes and their drains, as one token may see them."""

from msgspec.structs import replace

from roust_protocol.model.job import GroupKey, JobKey
from roust_protocol.model.members import Token
from roust_protocol.model.records import Drain, Node
from roust_protocol.views import NodeView
from roust_protocol.waits import Held, Hidden, Wait
from roust_server.controllers.drain_waits import explained
from roust_server.state.state import State


def drains_for(state: State, asker: Token) -> dict[str, Drain]:
    """The right to read nodes shows no names of jobs."""

    def may_read(job: JobKey | None) -> bool:
        return job is None or asker.rights.allow("read-job", job.namespace)

    drains = explained(state)
    for node, drain in drains.items():
        baselines = tuple(baseline for baseline in drain.baselines if may_read(baseline.group.job))
        waits = tuple(wait for wait in drain.waits if may_read(_job_named_in(wait)))
        drains[node] = replace(
            drain, baselines=baselines, waits=waits if waits == drain.waits else (*waits, Hidden())
        )
    return drains


def _job_named_in(wait: Wait) -> JobKey | None:
    if isinstance(wait, Held):
        return wait.job
    group: GroupKey | None = getattr(wait, "group", None)
    return group.job if group else None


def node_view(state: State, node: Node, drains: dict[str, Drain]) -> NodeView:
    name, enrolment = node.name, state.members.enrolments.get(node.name)
    expires_at = enrolment.expires_at if enrolment else None
    return NodeView(
        node, state.columns.claimed_on(name), len(state.on_node(name)), drains.get(name), expires_at
    )
