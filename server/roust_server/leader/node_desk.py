"""The leader's side of the conversation with nodes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.model.records import Alloc, Node, Rejoining
from roust_protocol.model.stamps import Stamp
from roust_protocol.node_messages import (
    Ack,
    CarryOn,
    FromNode,
    Heartbeat,
    Hello,
    Order,
    Recall,
    Recollection,
    Rejected,
    Renew,
    Report,
    Restarting,
    ToNode,
)
from roust_server.controllers.nodes import name_is_taken
from roust_server.events import (
    Event,
    NodeCleared,
    NodeFoundAhead,
    NodeGreeted,
    NodeReported,
    NodeRestarting,
)
from roust_server.leader.issuer import Issuer
from roust_server.leader.liveness import Liveness
from roust_server.leader.orders import Orders
from roust_server.leader.outgoing import Outgoing
from roust_server.leader.recollections import vetted
from roust_server.state.state import State


@dataclass
class _Owed:
    """What is owed to each node, by name, once this round is acknowledged."""

    changed: dict[str, dict[str, None]] = field(default_factory=dict)
    resyncs: dict[str, None] = field(default_factory=dict)
    heartbeats: dict[str, float] = field(default_factory=dict)
    revisions: dict[str, dict[str, int]] = field(default_factory=dict)
    strangers: dict[str, str] = field(default_factory=dict)  # their ids
    rejected: dict[str, str] = field(default_factory=dict)
    renewals: dict[str, str] = field(default_factory=dict)  # the credential that it showed
    vouched: dict[str, Stamp] = field(default_factory=dict)  # by id: its stamp, which our history includes


class NodeDesk:
    def __init__(
        self, state: State, liveness: Liveness, issuer: Issuer, submit: Callable[[Event], bool]
    ) -> None:
        self._state = state
        self._liveness = liveness
        self._issuer = issuer
        self._submit = submit
        self._sent_versions = dict(state.desired_versions)
        self._owed = _Owed()

    def hear(self, name: str, message: FromNode, at: float) -> None:
        state = self._state
        if isinstance(message, Renew):
            self._renew(name, message, at)
            return
        if state.members.is_revoked(name):  # the bus will drop it too, once it has been told
            return
        node = state.nodes.get(name)
        node_id = message.fingerprint.id if isinstance(message, Hello | Recollection) else message.node_id
        stamp = message.stamp if isinstance(message, Hello) else None
        if stamp and state.has_seen(stamp):
            self._owed.vouched[node_id] = stamp
        if (stamp and stamp.cluster != state.cluster.id) or name_is_taken(state, name, node_id):
            self._owed.rejected[name] = node_id
        elif node and node.status == "ahead":
            self._liveness.hear(name, at)
            if isinstance(message, Heartbeat):
                self._owed.heartbeats[name] = message.sent_at
        elif isinstance(message, Hello) and stamp and self._is_ahead(stamp):
            self._liveness.hear(name, at)
            self._submit(NodeFoundAhead(name, message.fingerprint, stamp.incarnation))
        elif isinstance(message, Recollection):
            self._take_recollection(name, message, at)
        elif not state.has_rejoined(name):
            self._owed.strangers[name] = node_id
        elif isinstance(message, Hello):
            self._take_hello(name, message, at)
        elif node is None or _must_greet(node, message):
            self._owed.strangers[name] = node_id
        else:
            self._take_news(node, message, at)

    def reassign(self, allocs: Iterable[Alloc]) -> None:
        for alloc in allocs:
            self._owed.changed.setdefault(alloc.node, {})[alloc.id] = None

    def outgoing(self) -> Iterator[Outgoing]:
        owed, self._owed = self._owed, _Owed()
        return (Outgoing(subjects.to_node(name), message) for name, message in self._messages(owed))

    def _is_ahead(self, stamp: Stamp) -> bool:
        """A late Hello has an old stamp, which our history includes, or one from before a recovery."""
        return stamp.incarnation >= self._state.cluster.incarnation and not self._state.has_seen(stamp)

    def _renew(self, name: str, message: Renew, at: float) -> None:
        if name not in self._owed.renewals and (renewal := self._issuer.renewal(name, message.jwt, at)):
            self._submit(renewal)
        self._owed.renewals[name] = message.jwt

    def _take_recollection(self, name: str, page: Recollection, at: float) -> None:
        if self._state.has_rejoined(name):
            return
        if (recalled := vetted(self._state, name, page)) and self._submit(recalled):
            self._liveness.hear(name, at)
            self._owed.strangers[name] = page.fingerprint.id

    def _take_hello(self, name: str, hello: Hello, at: float) -> None:
        self._liveness.hear(name, at)
        if self._submit(NodeGreeted(name, hello.fingerprint, hello.reports, hello.live)):
            self._owed.resyncs[name] = None
            self._acknowledge(name, hello)

    def _take_news(self, node: Node, message: Heartbeat | Report | Restarting, at: float) -> None:
        self._liveness.hear(node.name, at)
        if isinstance(message, Heartbeat):
            self._take_heartbeat(node, message, at)
        elif isinstance(message, Restarting):
            self._submit(NodeRestarting(node.name))
        elif self._submit(NodeReported(node.name, message.reports)):
            self._acknowledge(node.name, message)

    def _take_heartbeat(self, node: Node, beat: Heartbeat, at: float) -> None:
        self._owed.heartbeats[node.name] = beat.sent_at
        if self._state.cluster.recovering:  # it has no orders to apply
            return
        if verdict := self._liveness.note_applied(node, beat.applied, at):
            self._submit(verdict)
        if node.leftovers and not beat.stopping and beat.applied == self._state.desired_versions[node.name]:
            self._submit(NodeCleared(node.name))

    def _acknowledge(self, name: str, message: Hello | Report) -> None:
        for alloc_id, progress in message.reports.items():
            self._owed.revisions.setdefault(name, {})[alloc_id] = progress.revision

    def _messages(self, owed: _Owed) -> Iterator[tuple[str, ToNode]]:
        """Orders go before acknowledgements, so that a node in step sees no gap."""
        state, versions, orders = self._state, self._state.desired_versions, Orders(self._state)
        stamp, last_epoch = _stamps(state)

        def to(node_id: str) -> tuple[Stamp, Stamp, str]:
            return stamp, owed.vouched.get(node_id, last_epoch), node_id

        for name in owed.changed | owed.resyncs:
            sent = self._sent_versions.pop(name, None)
            if (node := state.nodes.get(name)) and self._gets_orders(node):
                base = None if name in owed.resyncs else sent
                allocs = state.on_node(name) if base is None else map(state.allocs.get, owed.changed[name])
                yield name, Order(*to(node.fingerprint.id), base, versions[name], *orders.about(allocs))
                self._sent_versions[name] = versions[name]
        for name in owed.heartbeats | owed.revisions:
            if (node := state.nodes.get(name)) is None:
                continue
            heartbeat, revisions = owed.heartbeats.get(name), owed.revisions.get(name, {})
            if node.status != "ahead":
                yield name, Ack(*to(node.fingerprint.id), versions[name], heartbeat, revisions)
            if heartbeat is not None and not self._gets_orders(node) and not self._is_replacing_work(node):
                yield name, CarryOn(*to(node.fingerprint.id), heartbeat)
        for name, node_id in owed.strangers.items():
            if not state.has_rejoined(name):
                yield name, Recall(*to(node_id), state.lineage.rejoinings.get(name, Rejoining(name)).through)
            elif name not in owed.resyncs:
                yield name, Ack(*to(node_id), None)
        for name, node_id in owed.rejected.items():
            yield name, Rejected(*to(node_id))
        for name, jwt in owed.renewals.items():
            if renewed := self._issuer.renewed(name, jwt):
                yield name, renewed

    def _gets_orders(self, node: Node) -> bool:
        state = self._state
        return not state.cluster.recovering and node.status != "ahead" and state.has_rejoined(node.name)

    def _is_replacing_work(self, node: Node) -> bool:
        """If so, we are counting on its groups to stop themselves where they have promised to."""
        return any(alloc.cut_off_at is not None for alloc in self._state.on_node(node.name))


def _must_greet(node: Node, message: FromNode) -> bool:
    """A heartbeat also shows when the Hello with a node's new metadata was lost."""
    if node.status in ("down", "rejoining"):
        return True
    return isinstance(message, Heartbeat) and (
        node.status == "restarting" or message.revision != node.fingerprint.revision
    )


def _stamps(state: State) -> tuple[Stamp, Stamp]:
    """Of the present, and of the end of the epoch before."""
    cluster, terms = state.cluster, state.lineage.terms
    term = terms[cluster.epoch]
    stamp = Stamp(cluster.id, cluster.incarnation, term.epoch, state.index, term.nonce)
    last = terms.get(term.epoch - 1)
    return stamp, replace(stamp, epoch=last.epoch, index=term.opened - 1, nonce=last.nonce) if last else stamp
