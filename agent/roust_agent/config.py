"""What an agent can be told, in its config file, its environment or its flags."""

from pathlib import Path
from typing import Annotated

from roust_protocol.model.declaration import Block, Field
from roust_protocol.model.inventory import MAX_DEVICES
from roust_protocol.timings import Timings

AGENT_CONFIG_FILE = Path("/etc/roust/agent.hcl")


class HostNetwork(Block, frozen=True, kw_only=True):
    """The first of the machine's addresses that meets both, with IPv4 before IPv6."""

    name: Annotated[str, Field(label=True)]
    cidr: str = ""
    interface: str = ""


class Reserved(Block, frozen=True, kw_only=True):
    """What is kept for the host."""

    cpu: int = 0
    memory: int = 0
    disk: int = 0
    cores: str = ""  # as "0-1,4"
    reserved_ports: str = ""  # likewise


class NodeDevice(Block, frozen=True, kw_only=True):
    """Anything that can be counted."""

    name: Annotated[str, Field(label=True)]
    count: Annotated[int, Field(maximum=MAX_DEVICES)] = 0  # with the ids 0, 1 and so on
    ids: tuple[str, ...] = ()
    attributes: dict[str, str] = {}
    env: str = ""  # a variable that is to receive a task's ids


class AgentConfig(Block, frozen=True, kw_only=True):
    name: Annotated[str, Field(help="The node's name.  [default: the host's]")] = ""
    data_dir: Annotated[str, Field(help="Where it keeps its credential and its tasks.")] = (
        "/var/lib/roust/agent"
    )
    join: Annotated[str, Field(help="A token for joining nodes. Once it has joined, it needs none.")] = ""
    servers: Annotated[tuple[str, ...], Field(help="A server's address, if all have moved.")] = ()
    datacenter: Annotated[str, Field(help="The datacenter that jobs name.")] = "dc1"
    pool: Annotated[str, Field(help="The node pool that jobs name.")] = "default"
    node_class: Annotated[str, Field(help="A label for nodes of one kind.")] = ""
    meta: Annotated[dict[str, str], Field(help="A label of your own, as KEY=VALUE.")] = {}
    cpu: Annotated[int | None, Field(minimum=1, help="MHz that it offers.  [default: all]")] = None
    memory: Annotated[int | None, Field(minimum=1, help="MB that it offers.  [default: all]")] = None
    raw_exec: Annotated[bool, Field(help="Let jobs run any command, as the agent's own user.")] = False
    network_interface: Annotated[
        str, Field(help="Where tasks' ports are.  [default: the one with the default route]")
    ] = ""
    min_dynamic_port: Annotated[int, Field(minimum=1, maximum=65535, help="The first to hand out.")] = 20_000
    max_dynamic_port: Annotated[int, Field(minimum=1, maximum=65535, help="The last to hand out.")] = 32_000
    host_networks: Annotated[tuple[HostNetwork, ...], Field(hcl="host_network")] = ()
    reserved: Reserved = Reserved()
    devices: Annotated[tuple[NodeDevice, ...], Field(hcl="device")] = ()
    timings: Timings = Timings()
