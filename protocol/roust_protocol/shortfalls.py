"""Why allocs could not be placed. `str()` gives the wording that users see."""

from typing import Literal

from msgspec import Struct

from roust_protocol.model.job import Amounts, GroupKey
from roust_protocol.reasons import counted

Resource = Literal["cpu", "memory", "disk", "cores", "port", "reserved port", "ports", "network", "devices"]

_UNITS = {"cpu": " MHz", "memory": " MB", "disk": " MB"}


class Shortage(Struct, frozen=True, gc=False):
    resource: Resource  # "port" is a static one, and "ports" are dynamic
    nodes: int
    wanted: int
    most_free: int
    name: str = ""  # of the static port, host network or device

    @property
    def dimension(self) -> str:
        """Its key in Nomad's DimensionExhausted."""
        return {
            "port": f"network: reserved port collision {self.name}",
            "reserved port": f"network: reserved port collision {self.name}",
            "ports": "network: dynamic port selection failed",
            "network": f"network: missing host network {self.name}",
            "devices": f"devices: {self.name}",
        }.get(self.resource, self.resource)

    @property
    def phrase(self) -> str:
        if self.resource == "port":
            return f"with port {self.name} taken"
        if self.resource == "reserved port":
            return f"with port {self.name} reserved for the host"
        if self.resource == "network":
            return f'without the host network "{self.name}"'
        what = {"ports": "dynamic ports", "devices": f'devices "{self.name}"'}.get(
            self.resource, self.resource
        )
        unit = _UNITS.get(self.resource, "")
        return f"short of {what} (needs {self.wanted}{unit}, at most {self.most_free}{unit} free)"

    def __str__(self) -> str:
        return f"{self.nodes} {self.phrase}"


class NoRoom(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    """Each node counts in the first of `ruled_out`, `filtered`, `distinct` and `exhausted` that applies."""

    group: GroupKey
    missing: int
    ask: Amounts
    nodes: int
    ruled_out: dict[str, int]  # nodes that were never candidates, by a phrase such as "down"
    shortages: tuple[Shortage, ...]  # a node may have several
    for_update: bool = False  # the allocs run on, at their old version
    filtered: dict[str, int] = {}  # by the first driver or constraint that they fail
    distinct: dict[str, int] = {}  # by the distinct_hosts or distinct_property that allows them no more
    exhausted: int = 0  # those with a shortage
    available: dict[str, int] = {}  # the candidates, by datacenter
    classes_filtered: dict[str, int] = {}  # of `filtered` and `distinct`, by node class
    classes_exhausted: dict[str, int] = {}

    def causes(self) -> list[tuple[int, str]]:
        """Numbers of nodes, each with the words that follow it."""
        return [
            *((count, phrase) for phrase, count in self.ruled_out.items()),
            *((count, failing(test)) for test, count in self.filtered.items()),
            *((count, _at_limit(rule)) for rule, count in self.distinct.items()),
            *((shortage.nodes, shortage.phrase) for shortage in self.shortages),
        ]

    def __str__(self) -> str:
        causes = ", ".join(f"{count} {phrase}" for count, phrase in self.causes())
        detail = f"of {counted(self.nodes, 'node')}, {causes}" if self.nodes else "the cluster has no nodes"
        verb = "to update" if self.for_update else "for"
        return f"no room {verb} {counted(self.missing, 'alloc')} of {self.group}: {detail}"


NO_DRIVER = "without the driver"


def failing(test: str) -> str:
    """From a key of `NoRoom.filtered`."""
    return test if test.startswith(NO_DRIVER) else f"failing {test}"


def _at_limit(rule: str) -> str:
    return "already running one (distinct_hosts)" if rule == "distinct_hosts" else f"at the limit of {rule}"
