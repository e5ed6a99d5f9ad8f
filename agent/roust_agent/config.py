"""What one agent process needs to start."""

from msgspec import Struct

from roust_protocol.credentials import Credential
from roust_protocol.timings import Timings


class AgentConfig(Struct, frozen=True, omit_defaults=True):
    credential: Credential  # holds the node's name
    data_folder: str
    datacenter: str = "dc1"
    pool: str = "default"
    node_class: str = ""
    meta: dict[str, str] = {}
    cpu: int | None = None  # MHz; measured if None
    memory: int | None = None  # MB; likewise
    raw_exec: bool = False  # it runs anything as the agent's user, so the node has to consent
    timings: Timings = Timings()
