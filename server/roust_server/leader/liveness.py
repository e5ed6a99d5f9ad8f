"""Which nodes have fallen silent or behind. Silence counts only while the leader was listening."""

from collections.abc import Iterator

from roust_protocol.model.records import Node
from roust_protocol.timings import Timings
from roust_server.events import NodeFellSilent, NodeLagged
from roust_server.state.state import State

_EXCUSED = ("restarting", "ahead")  # one that is ahead keeps that status while its agent restarts


class Liveness:
    def __init__(self, state: State, timings: Timings, now: float) -> None:
        self._state = state
        self._timings = timings
        self._led_since = self._listening_since = now
        self._heard: dict[str, float] = {}
        self._stuck: dict[str, tuple[int, float]] = {}  # the version that a node is stuck at, and since when
        self.next_check = now + timings.node_silence

    def start_over(self, now: float) -> None:
        """Messages may have been missed through no fault of the nodes."""
        self._listening_since = now
        self._stuck.clear()

    def has_listened_long_enough(self, now: float) -> bool:
        """For any node that is alive to have been heard."""
        return now >= self._listening_since + self._timings.node_silence

    def hear(self, node: str, at: float) -> None:
        if at > self._heard.get(node, 0.0):  # a report may have waited behind a later heartbeat
            self._heard[node] = at

    def note_applied(self, node: Node, applied: int, now: float) -> NodeLagged | NodeFellSilent | None:
        """A busy node is always a little behind; one that lags makes no progress at all."""
        now = max(
            now, self._listening_since
        )  # heartbeats that queued behind a stuck append had no orders yet
        if applied == self._state.desired_versions[node.name]:
            self._stuck.pop(node.name, None)
            return NodeLagged(node.name, False) if node.status == "lagging" else None
        stuck_at, since = self._stuck.get(node.name, (None, now))
        if stuck_at != applied:
            self._stuck[node.name] = (applied, now)
        elif node.status == "ready" and now - since >= self._timings.node_silence:
            return NodeLagged(node.name, True)
        elif now - since >= self._timings.node_restart:
            del self._stuck[node.name]
            return NodeFellSilent(node.name, now, deaf=True)
        return None

    def fallen_silent(self, now: float) -> Iterator[NodeFellSilent]:
        """One pass over the nodes every few seconds is cheaper than a timer for each heartbeat.

        If it is left unfinished, the next round makes another.
        """
        if now < self.next_check:
            return
        timings, nodes, next_check = self._timings, self._state.nodes, now + self._timings.node_silence
        for name, node in nodes.items():  # marking a node down replaces its record, and adds none
            if node.status != "down":
                heard = self._heard.get(name, self._led_since)
                patience = timings.node_restart if node.status in _EXCUSED else timings.node_silence
                deadline = max(heard, self._listening_since) + patience
                if deadline <= now:
                    yield NodeFellSilent(name, heard)
                else:
                    next_check = min(next_check, deadline)
        self.next_check = next_check
        for name in self._heard.keys() - nodes.keys():
            del self._heard[name]
            self._stuck.pop(name, None)
