"""What a group needs of a node, and which nodes it prefers."""

from typing import Annotated, Any

from roust_protocol.model.declaration import Block, Field
from roust_protocol.model.networking import Network

TRUE = ("true", "True", "TRUE", "t", "T", "1")
FALSE = ("false", "False", "FALSE", "f", "F", "0")


class Constraint(Block, frozen=True, kw_only=True):
    unset = "zero"

    attribute: Annotated[str, Field(json="LTarget")] = ""
    operator: Annotated[str, Field(json="Operand", unset="default")] = "="
    value: Annotated[str, Field(json="RTarget")] = ""

    def __str__(self) -> str:
        return f"{self.attribute} {self.operator} {self.value}".strip()


class Affinity(Constraint, frozen=True, kw_only=True):
    weight: Annotated[int, Field(minimum=-100, maximum=100, unset="null")] = 50


class Target(Block, frozen=True, kw_only=True):
    unset = "zero"

    value: Annotated[str, Field(label=True)]
    percent: Annotated[int, Field(maximum=100)] = 0


class Spread(Block, frozen=True, kw_only=True):
    attribute: Annotated[str, Field(unset="zero")]
    weight: Annotated[int, Field(minimum=1, maximum=100)] = 50
    targets: Annotated[tuple[Target, ...], Field(hcl="target", json="SpreadTarget")] = ()


Constraints = Annotated[tuple[Constraint, ...], Field(hcl="constraint", in_place=True)]
Affinities = Annotated[tuple[Affinity, ...], Field(hcl="affinity", in_place=True)]
Spreads = Annotated[tuple[Spread, ...], Field(hcl="spread", in_place=True)]


class Device(Block, frozen=True, kw_only=True):
    name: Annotated[str, Field(label=True)]
    count: Annotated[int, Field(minimum=1)] = 1
    constraints: Annotated[tuple[Constraint, ...], Field(hcl="constraint")] = ()
    affinities: Annotated[tuple[Affinity, ...], Field(hcl="affinity")] = ()


class Resources(Block, frozen=True, kw_only=True):
    """In MHz and MB."""

    cpu: Annotated[int, Field(json="CPU", minimum=1)] = 100
    memory: Annotated[int, Field(json="MemoryMB", minimum=10)] = 300
    iops: Annotated[int, Field(json="IOPS", in_place=True, deprecated="it has no effect; remove it")] = 0
    cores: int = 0
    memory_max: Annotated[int, Field(json="MemoryMaxMB", minimum=-1)] = 0
    devices: Annotated[tuple[Device, ...], Field(hcl="device")] = ()
    disk: Annotated[int, Field(json="DiskMB", never="set the group's ephemeral_disk.size")] = 0
    networks: Annotated[
        tuple[Network, ...],
        Field(hcl="network", never="move the network block to the group, and drop its mbits"),
    ] = ()
    numa: Annotated[Any, Field(json="NUMA", never="start the command through numactl")] = None
    secrets: Annotated[int, Field(json="SecretsMB", never="remove it")] = 0
