"""What an agent can be told, in its config file, its environment or its flags."""

from pathlib import Path
from typing import Annotated

from roust_protocol.model.declaration import Block, Field
from roust_protocol.timings import Timings

AGENT_CONFIG_FILE = Path("/etc/roust/agent.hcl")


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
    timings: Timings = Timings()
