"""The leader's side of the conversation with nodes."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Alloc, Node
from roust_protocol.node_messages import (
    Ack,
    FromNode,
    Heartbeat,
    Hello,
    Order,
    Rejected,
    Renew,
    Report,
    Restarting,
    Stamp,
    Wanted,
    WantedGroup,
)
from roust_protocol.reasons import Migrating, Replaces
from roust_server.controllers.nodes import name_is_taken
from roust_server.events import Event, NodeCleared, NodeGreeted, NodeReported, NodeRestarting
from roust_server.leader.issuer import Issuer
from roust_server.leader.liveness import Liveness
from roust_server.leader.outgoing import Outgoing
from roust_server.state.lookup import find_group
from roust_server.state.state import State

_SpecKey = tuple[JobKey, int, str]  # a job, a version and a group


class NodeDesk:
    def __init__(
        self, state: State, liveness: Liveness, issuer: Issuer, submit: Callable[[Event], bool]
    ) -> None:
        self._state = state
        self._liveness = liveness
        self._issuer = issuer
        self._submit = submit
        self._sent_versions = dict(state.desired_versions)
        # What is owed to each node once this round is acknowledged.
        self._changed: dict[str, dict[str, None]] = {}
        self._resyncs: dict[str, None] = {}
        self._heartbeats: dict[str, float] = {}
        self._revisions: dict[str, dict[str, int]] = {}
        self._strangers: dict[str, str] = {}  # their ids, by name
        self._rejected: dict[str, str] = {}
        self._renewals: dict[str, None] = {}
        self._specs: dict[_SpecKey, Job] = {}

    def hear(self, name: str, message: FromNode, at: float) -> None:
        if self._state.members.is_revoked(name):  # the bus will drop it too, once it has been told
            return
        if isinstance(message, Renew):
            self._renew(name, message, at)
            return
        node = self._state.nodes.get(name)
        node_id = message.fingerprint.id if isinstance(message, Hello) else message.node_id
        is_foreign = isinstance(message, Hello) and message.cluster not in ("", self._state.cluster.id)
        if is_foreign or name_is_taken(node, node_id):
            self._rejected[name] = node_id
            return
        if isinstance(message, Hello):
            if self._submit(NodeGreeted(name, message.fingerprint, message.reports, message.live)):
                self._resyncs[name] = None
                self._acknowledge(name, message)
        elif (
            node is None
            or node.status == "down"
            or (node.status == "restarting" and isinstance(message, Heartbeat))
        ):
            self._strangers[name] = node_id
            return
        elif isinstance(message, Heartbeat):
            self._take_heartbeat(node, message, at)
        elif isinstance(message, Restarting):
            self._submit(NodeRestarting(name))
        elif self._submit(NodeReported(name, message.reports)):
            self._acknowledge(name, message)
        self._liveness.hear(name, at)

    def reassign(self, allocs: Iterable[Alloc]) -> None:
        for alloc in allocs:
            self._changed.setdefault(alloc.node, {})[alloc.id] = None

    def outgoing(self) -> Iterator[Outgoing]:
        """Orders go before acknowledgements, so that a node in step sees no gap."""
        state, cluster, versions = self._state, self._state.cluster, self._state.desired_versions
        stamp = Stamp(cluster.id, cluster.incarnation, cluster.epoch, state.index)
        for name in self._changed | self._resyncs:
            if name in versions:
                yield Outgoing(subjects.to_node(name), self._order(name, stamp))
                self._sent_versions[name] = versions[name]
        for name in self._heartbeats | self._revisions:
            if node := state.nodes.get(name):
                heartbeat, revisions = self._heartbeats.get(name), self._revisions.get(name, {})
                ack = Ack(stamp, node.fingerprint.id, versions[name], heartbeat, revisions)
                yield Outgoing(subjects.to_node(name), ack)
        for name, node_id in self._strangers.items():
            if name not in self._resyncs:
                yield Outgoing(subjects.to_node(name), Ack(stamp, node_id, None))
        for name, node_id in self._rejected.items():
            yield Outgoing(subjects.to_node(name), Rejected(stamp, node_id))
        for name in self._renewals:
            if renewed := self._issuer.credential_of(name):
                yield Outgoing(subjects.to_node(name), renewed)
        self._changed, self._resyncs, self._heartbeats, self._revisions = {}, {}, {}, {}
        self._strangers, self._rejected, self._renewals, self._specs = {}, {}, {}, {}

    def _renew(self, name: str, message: Renew, at: float) -> None:
        if name not in self._renewals and (renewal := self._issuer.renewal(name, message.jwt, at)):
            self._submit(renewal)
        self._renewals[name] = None

    def _take_heartbeat(self, node: Node, beat: Heartbeat, at: float) -> None:
        self._heartbeats[node.name] = beat.sent_at
        if verdict := self._liveness.note_applied(node, beat.applied, at):
            self._submit(verdict)
        if node.leftovers and not beat.stopping and beat.applied == self._state.desired_versions[node.name]:
            self._submit(NodeCleared(node.name))

    def _acknowledge(self, name: str, message: Hello | Report) -> None:
        for alloc_id, progress in message.reports.items():
            self._revisions.setdefault(name, {})[alloc_id] = progress.revision

    def _order(self, name: str, stamp: Stamp) -> Order:
        state = self._state
        base = None if name in self._resyncs else self._sent_versions.get(name)
        allocs = state.on_node(name) if base is None else map(state.allocs.get, self._changed[name])
        groups: dict[_SpecKey, WantedGroup] = {}
        stop = []
        for alloc in allocs:
            if alloc is None or alloc.exited_at is not None:
                continue
            if alloc.stopped_because:
                stop.append(alloc.id)
                continue
            if (key := (alloc.job, alloc.version, alloc.group)) not in groups:
                groups[key] = WantedGroup(self._spec(key), alloc.version, [])
            groups[key].allocs.append(Wanted(alloc.id, alloc.index, _was_migrated(alloc), alloc.actions))
        node_id, version = state.nodes[name].fingerprint.id, state.desired_versions[name]
        return Order(stamp, node_id, base, version, tuple(groups.values()), tuple(stop))

    def _spec(self, key: _SpecKey) -> Job:
        if key not in self._specs:
            job, version, group = key
            whole = self._state.jobs[job].versions[version].spec
            self._specs[key] = replace(whole, groups=(find_group(whole, group),))
        return self._specs[key]


def _was_migrated(alloc: Alloc) -> bool:
    return isinstance(alloc.placed_because, Replaces) and isinstance(alloc.placed_because.because, Migrating)
