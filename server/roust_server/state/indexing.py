"""Marking records with the decisions that created and changed them, so that no controller has to."""

from msgspec.structs import replace

from roust_protocol.model.receipts import Receipt
from roust_protocol.model.records import Alloc, Evaluation, JobHead, JobVersion, Namespace, Node
from roust_protocol.model.scheduling import NodePool, Scheduling
from roust_server.state.changes import Change
from roust_server.state.state import State


def indexed(state: State, change: Change, index: int, now: float) -> Change:
    """The state is as it was before the decision."""
    old: Alloc | Evaluation | JobHead | JobVersion | Namespace | Node | NodePool | Scheduling | None
    if type(change) is Alloc or type(change) is Evaluation:
        old = (state.allocs if type(change) is Alloc else state.evaluations).get(change.id)
        created = old.created_index if old else index
        return replace(change, created_index=created, modified_index=index, modified_at=now)
    match change:
        case Receipt():
            return replace(change, created_index=index)
        case JobHead():
            old = job.head if (job := state.jobs.get(change.key)) else None
        case JobVersion():
            old = job.versions.get(change.version) if (job := state.jobs.get(change.spec.key)) else None
        case Node():
            old = state.nodes.get(change.name)
        case Namespace():
            old = state.namespaces.get(change.name)
        case NodePool():
            old = state.pools.by_name.get(change.name)
        case Scheduling():
            old = state.pools.scheduling
        case _:
            return change
    return replace(change, created_index=old.created_index if old else index, modified_index=index)
