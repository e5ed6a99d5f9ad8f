"""The tables of where the state came from: its epochs, and what has followed its last recovery."""

from typing import assert_never

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Rejoining, Ruling, Term
from roust_protocol.model.stamps import Stamp
from roust_server.state.changes import OfLineage, RemoveRuling

KEPT_TERMS = 1000


class Lineage:
    def __init__(self) -> None:
        self.terms: dict[int, Term] = {}  # by epoch
        self.rejoinings: dict[str, Rejoining] = {}  # by node, and they outlive its removal
        self.rulings: dict[JobKey, Ruling] = {}

    def includes(self, stamp: Stamp, index: int) -> bool:
        """Whether the history up to the index passed through this point. One too old to tell is believed."""
        if (term := self.terms.get(stamp.epoch)) is None:
            return stamp.epoch < next(iter(self.terms))
        successor = self.terms.get(stamp.epoch + 1)
        return term.nonce == stamp.nonce and stamp.index <= (successor.opened - 1 if successor else index)

    def begin_incarnation(self) -> None:
        self.rejoinings, self.rulings = {}, {}

    def records(self) -> list[OfLineage]:
        return [*self.terms.values(), *self.rejoinings.values(), *self.rulings.values()]

    def apply(self, change: OfLineage | RemoveRuling) -> None:
        match change:
            case Term():
                self.terms[change.epoch] = change
                self.terms.pop(change.epoch - KEPT_TERMS, None)
            case Rejoining():
                self.rejoinings[change.node] = change
            case Ruling():
                self.rulings[change.job] = change
            case RemoveRuling():
                del self.rulings[change.job]
            case _:
                assert_never(change)
