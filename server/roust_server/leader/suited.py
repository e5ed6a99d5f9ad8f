"""Which nodes suit each want, remembered until some node is described anew."""

from collections.abc import Iterable

from roust_protocol.model.records import Fingerprint, Node
from roust_server.leader.wants import Want, as_bits
from roust_server.scheduler.feasibility import judge_ahead
from roust_server.state.state import State


class Suited:
    def __init__(self, state: State) -> None:
        self._rows: dict[Want, int] = {}
        self._descriptions = {name: _description(node) for name, node in state.nodes.items()}

    def to(self, state: State, want: Want) -> int:
        """A bit for each row. All are set while it would take long to tell, which a look then sees to."""
        if (rows := self._rows.get(want)) is None:
            if not judge_ahead(want.needs.constraints, state.columns):
                return -1
            rows = self._rows[want] = as_bits(want.needs.suited(state.columns))
        return rows

    def forget(self, want: Want) -> None:
        self._rows.pop(want, None)

    def notice(self, state: State, nodes: Iterable[str]) -> list[str]:
        """Returns those that have changed in more than their room and status."""
        changed = []
        for name in nodes:
            old = self._descriptions.pop(name, None)
            if node := state.nodes.get(name):
                self._descriptions[name] = _description(node)
            if old != self._descriptions.get(name):
                changed.append(name)
                self._rows.clear()
        return changed


def _description(node: Node) -> tuple[int, Fingerprint]:
    """A node that is purged and joins again has another row."""
    return node.created_index, node.fingerprint
