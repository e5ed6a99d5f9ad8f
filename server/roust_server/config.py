"""What a server can be told, in its config file, its environment or its flags."""

from pathlib import Path
from typing import Annotated

from roust_protocol.credentials import PORT
from roust_protocol.gateway_config import HTTP_PORT
from roust_protocol.model.declaration import Block, Field
from roust_protocol.timings import Timings

SERVER_CONFIG_FILE = Path("/etc/roust/server.hcl")


class ServerConfig(Block, frozen=True, kw_only=True):
    """The name, address and port are fixed when it founds or joins a cluster."""

    name: Annotated[str, Field(help="The server's name.  [default: the host's]")] = ""
    address: Annotated[str, Field(help="The IP address or host name at which others reach it.")] = ""
    port: Annotated[
        int | None, Field(minimum=1, maximum=65534, help=f"It uses this and the next.  [default: {PORT}]")
    ] = None
    http_port: Annotated[int, Field(maximum=65535, help="For Nomad's HTTP API; 0 serves none.")] = HTTP_PORT
    http_tls: Annotated[
        bool, Field(help="Serve that API over TLS. Without it, tokens cross the network in the clear.")
    ] = True
    bind: Annotated[str, Field(help="The IP address that it listens on.  [default: all]")] = ""
    data_dir: Annotated[str, Field(help="Where it keeps the cluster's keys and log.")] = (
        "/var/lib/roust/server"
    )
    join: Annotated[str, Field(help="A token for joining servers. Once it has joined, it needs none.")] = ""
    timings: Timings = Timings()
