"""Finding nats-server, and configuring it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from roust_protocol.bus import MAX_MESSAGE
from roust_protocol.errors import RoustError
from roust_server.bus.authority import Authority

SAFE_TO_REPLICATE = (2, 10, 27)  # older ones can lose acknowledged appends when there are several
OLDEST = (2, 9, 10)
_CURE = "install nats-server 2.10.27 or later and put it on PATH (`make setup` in roust's source does both)"


class NatsServer(NamedTuple):
    path: str
    version: tuple[int, ...]


class Listener(NamedTuple):
    name: str
    host: str
    port: int
    route_port: int


def find_nats_server(servers: int) -> NatsServer:
    """Beside this Python, as in a virtual environment that is not activated; else on PATH."""
    folders = (str(Path(sys.executable).parent), os.environ.get("PATH", ""), "/usr/sbin")
    path = shutil.which("nats-server", path=os.pathsep.join(folders))
    if path is None:
        raise RoustError(f"nats-server was not found; {_CURE}")
    try:
        printed = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace").stdout
    except OSError as error:
        raise RoustError(f"{path} cannot be run ({error.strerror}); {_CURE}") from None
    number = re.search(r"(\d+)\.(\d+)\.(\d+)", printed)
    version = tuple(map(int, number.groups())) if number else ()
    if version < (OLDEST if servers == 1 else SAFE_TO_REPLICATE):
        which = f"is version {number[0]}, too old for {servers} server(s)" if number else "prints no version"
        raise RoustError(f"{path} {which}; {_CURE}")
    return NatsServer(path, version)


def configuration(
    program: NatsServer, me: Listener, everyone: list[Listener], authority: Authority, folder: Path
) -> bytes:
    config: dict[str, Any] = {
        "server_name": me.name,
        "listen": f"{me.host}:{me.port}",
        "max_payload": MAX_MESSAGE,
        "ping_interval": "5s",
        "ping_max": 2,
        "write_deadline": "3s",
        "jetstream": {"store_dir": str(folder)},
        "operator": authority.operator_jwt(),
        "system_account": authority.system.public,
        # By default it looks for an unknown account for longer than a client waits to hear the refusal.
        "resolver": {"type": "full", "dir": str(folder / "accounts"), "interval": "5s", "timeout": "100ms"},
        "resolver_preload": authority.account_jwts(),
    }
    if program.version >= SAFE_TO_REPLICATE:
        config["jetstream"]["sync_interval"] = "always"  # by default an acknowledgement is not an fsync
    if len(everyone) > 1:
        login = f"route:{authority.route_password}"
        config["cluster"] = {
            "name": "roust",
            "listen": f"{me.host}:{me.route_port}",
            "authorization": {"user": "route", "password": authority.route_password},
            "routes": [f"nats://{login}@{peer.host}:{peer.route_port}" for peer in everyone if peer != me],
        }
    return json.dumps(config, indent=2, ensure_ascii=False).encode()
