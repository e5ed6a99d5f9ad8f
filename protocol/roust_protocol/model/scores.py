"""Why a node was chosen."""

from msgspec import Struct


class Scores(Struct, frozen=True, omit_defaults=True, gc=False):
    """The points that add up to a placement's score. One that does not apply is None."""

    fit: float | None = None  # from 0 to 1, by the pool's algorithm
    copies: float | None = None  # for the group's other allocs on the node
    affinity: float | None = None
    spread: float | None = None
    devices: float | None = None
    penalty: float | None = None  # for a node that the slot's recent allocs have failed on or left
