"""Why allocs could not be placed. `str()` gives the wording that users see."""

from typing import Literal

from msgspec import Struct

from roust_protocol.model.job import Amounts, GroupKey
from roust_protocol.reasons import counted


class Shortage(Struct, frozen=True, gc=False):
    resource: Literal["cpu", "memory", "disk"]
    nodes: int
    wanted: int
    most_free: int

    def __str__(self) -> str:
        unit = "MHz" if self.resource == "cpu" else "MB"
        return (
            f"{self.nodes} short of {self.resource}"
            f" (needs {self.wanted} {unit}, at most {self.most_free} {unit} free)"
        )


class NoRoom(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    group: GroupKey
    missing: int
    ask: Amounts
    nodes: int
    ruled_out: dict[str, int]  # a phrase such as "down", and the number of nodes that it describes
    shortages: tuple[Shortage, ...]
    for_update: bool = False  # the allocs run on, at their old version

    def __str__(self) -> str:
        causes = [f"{count} {why}" for why, count in self.ruled_out.items()] + list(map(str, self.shortages))
        detail = f"of {self.nodes} nodes, {', '.join(causes)}" if self.nodes else "the cluster has no nodes"
        verb = "to update" if self.for_update else "for"
        return f"no room {verb} {counted(self.missing, 'alloc')} of {self.group}: {detail}"
