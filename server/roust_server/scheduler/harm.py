"""What it would cost to clear a node."""

from typing import NamedTuple

from roust_protocol.model.records import Alloc
from roust_server.state.evictable import ON_ITS_WAY, UNTOUCHABLE


class Harm(NamedTuple):
    """Nodes are compared by these in turn, and the least goes first."""

    evicts: bool
    is_stalled: bool  # on a group that is ailing
    is_new: bool  # and not one that is half cleared
    is_gradual: bool  # its victims cannot all go at once
    priority: int  # the highest
    victims: int
    priorities: int
    booked: int  # by this look
    demerit: float
    is_unclaimed: bool  # by the last look
    size: int
    row: int

    @property
    def rank_to_beat(self) -> int:
        """A node that is yet to be read could do better only if its victims' ranks may be this low."""
        if self.is_stalled or (self.is_gradual and self.is_new):
            return UNTOUCHABLE
        return self.priority if self.is_new else min(self.priority, ON_ITS_WAY + 1)


class Option(NamedTuple):
    harm: Harm
    node: str
    victims: list[Alloc]
    deferred: list[Alloc]  # those of them that must wait for their groups
