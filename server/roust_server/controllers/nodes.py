"""Nodes joining, falling silent, coming back and being removed."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from roust_protocol.commands import PurgeNode, SetEligibility
from roust_protocol.errors import Refused
from roust_protocol.model.records import Alloc, Fingerprint, Node, NodeStatus
from roust_protocol.reasons import (
    Ahead,
    Heard,
    NodeLost,
    NodeShrank,
    OrdersIgnored,
    Reason,
    RestartAnnounced,
    Unheard,
)
from roust_server.controllers.reports import stored, with_progress
from roust_server.events import NodeFellSilent, NodeFoundAhead, NodeGreeted, NodeLagged, NodeRestarting
from roust_server.state.changes import Change, RemoveDrain, RemoveNode
from roust_server.state.lookup import find_node, group_of
from roust_server.state.state import State


def name_is_taken(state: State, name: str, node_id: str) -> bool:
    """Another machine, or a wiped one, gets a name only once its holder is down.

    After a recovery it goes to the first to answer, since it may have changed hands in what was lost.
    """
    node = state.nodes.get(name)
    if node is None or node.fingerprint.id == node_id or node.status == "down":
        return False
    return node.status != "rejoining" or name in state.lineage.rejoinings


def with_fingerprint(state: State, name: str, fingerprint: Fingerprint, now: float) -> Node:
    known = state.nodes.get(name)
    return replace(known, fingerprint=fingerprint) if known else Node(name, fingerprint, now)


def greet(state: State, event: NodeGreeted, now: float) -> list[Change]:
    known = state.nodes.get(event.node)
    node = with_fingerprint(state, event.node, event.fingerprint, now)
    node = replace(node, leftovers=any(alloc not in state.allocs for alloc in event.live))
    if node.status in ("down", "restarting", "rejoining"):
        node = with_status(node, "ready", Heard(), now)
    changes: list[Change] = [] if node == known else [node]
    has_its_data = known is not None and known.fingerprint.id == event.fingerprint.id
    allocs = {}
    for alloc in state.on_node(event.node):
        if alloc.cut_off_at is not None:
            alloc = reconnected(alloc if has_its_data else _lost(alloc))
        progress = event.reports.get(alloc.id)
        allocs[alloc.id] = with_progress(alloc, progress, now) if progress else alloc
    allocs |= {alloc.id: alloc for alloc in _squeezed_out(node, allocs.values())}
    return [*changes, *(stored(alloc) for alloc in allocs.values() if alloc is not state.allocs[alloc.id])]


def _squeezed_out(node: Node, allocs: Iterable[Alloc]) -> Iterator[Alloc]:
    """On a node that came back smaller, what is running runs on, and what has yet to start must fit."""
    staying = [alloc for alloc in allocs if alloc.live and not alloc.stopped_because]
    room, inventory = node.fingerprint.capacity, node.fingerprint.inventory
    for alloc in sorted(staying, key=lambda alloc: alloc.status != "running"):
        if alloc.status == "running" or (
            alloc.claim.fits_in(room) and not inventory.missing_from(alloc.grant)
        ):
            room -= alloc.claim
        else:
            yield replace(alloc, stopped_because=NodeShrank(node.name), asked=())


def expect_restart(state: State, event: NodeRestarting, now: float) -> list[Change]:
    node = state.nodes[event.node]
    return [] if node.status == "restarting" else [with_status(node, "restarting", RestartAnnounced(), now)]


def note_lag(state: State, event: NodeLagged, now: float) -> list[Change]:
    node = state.nodes[event.node]
    if event.lagging:
        return [with_status(node, "lagging", OrdersIgnored(), now)]
    return [with_status(node, "ready", Heard(), now)]


def note_ahead(state: State, event: NodeFoundAhead, now: float) -> list[Change]:
    node = with_fingerprint(state, event.node, event.fingerprint, now)
    return [with_status(node, "ahead", Ahead(event.incarnation), now)]


def mark_down(state: State, event: NodeFellSilent, now: float) -> list[Change]:
    because = OrdersIgnored() if event.deaf else Unheard(event.last_heard)
    node = with_status(state.nodes[event.node], "down", because, now)
    return [node, *(_cut_off(state, alloc, event.last_heard) for alloc in state.on_node(node.name))]


def set_eligibility(state: State, command: SetEligibility, actor: str) -> list[Change]:
    node = find_node(state, command.node)
    if not command.eligible:
        return [replace(node, eligible=False, changed_by=actor)]
    if node.name in state.drains:
        raise Refused(f"{node.name} is draining; `roust node drain --disable {node.name}` ends that")
    return [replace(node, eligible=True, drained_at=None, changed_by=actor)]


def purge(state: State, command: PurgeNode, now: float) -> list[Change]:
    """Its allocs are lost, but keep their claims: the node may be alive, and will then join again."""
    name = find_node(state, command.node).name
    allocs = [_lost(a if a.cut_off_at is not None else _cut_off(state, a, now)) for a in state.on_node(name)]
    return [*allocs, *([RemoveDrain(name)] if name in state.drains else []), RemoveNode(name)]


def with_status(node: Node, status: NodeStatus, because: Reason, now: float) -> Node:
    return replace(node, status=status, because=because, status_at=now)


def _cut_off(state: State, alloc: Alloc, last_heard: float) -> Alloc:
    alloc = replace(alloc, cut_off_at=last_heard)
    if alloc.stopped_because:  # it was leaving anyway, and keeps that reason
        return alloc if alloc.status == "lost" else replace(alloc, status="complete")
    policy = group_of(state, alloc).disconnect
    may_return = policy.lost_after or not policy.replace or state.jobs[alloc.job].head.held
    return replace(alloc, status="unknown") if may_return else _lost(alloc)


def _lost(alloc: Alloc) -> Alloc:
    if alloc.stopped_because:
        return alloc
    return replace(alloc, status="lost", stopped_because=NodeLost(alloc.node), asked=())


def reconnected(alloc: Alloc) -> Alloc:
    return replace(alloc, cut_off_at=None, status="lost" if alloc.status == "lost" else alloc.progress.status)
