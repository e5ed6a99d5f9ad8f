"""What a server can be told, and what it passes on to its scheduler process."""

from typing import Annotated

from msgspec import Struct

from roust_protocol.credentials import PORT
from roust_protocol.model.declaration import Block, Field
from roust_protocol.timings import Timings
from roust_server.bus.authority import Authority
from roust_server.settings import Settings


class ServerConfig(Block, frozen=True, kw_only=True):
    """The name, address and port are fixed when it founds or joins a cluster."""

    name: Annotated[str, Field(help="The server's name.  [default: the host's]")] = ""
    address: Annotated[str, Field(help="The IP address or host name at which others reach it.")] = ""
    port: Annotated[
        int | None, Field(minimum=1, maximum=65534, help=f"It uses this and the next.  [default: {PORT}]")
    ] = None
    bind: Annotated[str, Field(help="The IP address that it listens on.  [default: all]")] = ""
    data_dir: Annotated[str, Field(help="Where it keeps the cluster's keys and log.")] = (
        "/var/lib/roust/server"
    )
    join: Annotated[str, Field(help="A token for joining servers. Once it has joined, it needs none.")] = ""
    timings: Timings = Timings()


class SchedulerConfig(Struct, frozen=True, omit_defaults=True):
    name: str
    bus: str  # the address of its own nats-server
    authority: Authority
    settings: Settings = Settings()
