"""Points in a cluster's history. A restore or an old data folder can make that history fork."""

from msgspec import Struct

from roust_protocol.model.progress import Count, Text


class Stamp(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    cluster: Text = ""
    incarnation: Count = 0
    epoch: Count = 0
    index: Count = 0
    nonce: Text = ""  # of the epoch: two forks may reach the same numbers, but never this

    def covers(self, other: "Stamp") -> bool:
        """It is the same point, or a later one under the same leader."""
        return self.nonce == other.nonce and self.index >= other.index
