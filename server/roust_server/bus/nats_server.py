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
from roust_protocol.model.members import Server, address_of
from roust_server.bus.authority import Authority

SAFE_TO_REPLICATE = (2, 10, 27)  # older ones can lose acknowledged appends when there are several
OLDEST = (2, 9, 10)
CERTIFICATE, CA_CERTIFICATE = "server.pem", "ca.pem"
_CURE = "install nats-server 2.10.27 or later and put it on PATH (`make setup` in roust's source does both)"


class NatsServer(NamedTuple):
    path: str
    version: tuple[int, ...]


class BusPlan(NamedTuple):
    """What one nats-server is to be."""

    me: Server
    bind: str
    folder: Path  # for its data
    mesh: str = ""  # the name of the replicated bus that it is part of, if any
    peers: tuple[Server, ...] = ()
    certificates: Path | None = None  # the folder that holds them


def find_nats_server(oldest: tuple[int, ...] = SAFE_TO_REPLICATE) -> NatsServer:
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
    if version < oldest:
        which = (
            f"is version {number[0]}, which can lose acknowledged writes" if number else "prints no version"
        )
        raise RoustError(f"{path} {which}; {_CURE}")
    return NatsServer(path, version)


def configuration(program: NatsServer, plan: BusPlan, authority: Authority) -> bytes:
    me, accounts = (
        plan.me,
        {authority.system: authority.system_jwt(), authority.account: authority.account_jwt()},
    )
    config: dict[str, Any] = {
        "server_name": me.bus_name,
        "listen": address_of(plan.bind, me.port),
        "client_advertise": me.address,
        "max_payload": MAX_MESSAGE,
        "ping_interval": "5s",
        "ping_max": 2,
        "write_deadline": "3s",
        # Its default limit is a share of what is free at its start, which may be a moment of a full disk.
        "jetstream": {"store_dir": str(plan.folder), "max_file_store": 2**50},
        "operator": authority.operator_jwt(),
        "system_account": authority.system.public,
        # By default it looks for an unknown account for longer than a client waits to hear the refusal.
        "resolver": {
            "type": "full",
            "dir": str(plan.folder / "accounts"),
            "interval": "5s",
            "timeout": "100ms",
        },
        "resolver_preload": {key.public: jwt for key, jwt in accounts.items()},
    }
    if program.version >= SAFE_TO_REPLICATE:
        config["jetstream"]["sync_interval"] = "always"  # by default an acknowledgement is not an fsync
    if plan.certificates:
        config["tls"] = _tls(plan.certificates) | {"handshake_first": True}
    if plan.mesh:
        config["cluster"] = _mesh(plan, authority.route_password)
    return json.dumps(config, indent=2, ensure_ascii=False).encode()


def _mesh(plan: BusPlan, password: str) -> dict[str, Any]:
    """A new bus expects as many members as it has routes, so its own is listed too."""
    me = plan.me
    mesh: dict[str, Any] = {
        "name": plan.mesh,
        "listen": address_of(plan.bind, me.port + 1),
        "advertise": address_of(me.host, me.port + 1),
        "authorization": {"user": "route", "password": password},
        "routes": [f"nats://route:{password}@{address_of(s.host, s.port + 1)}" for s in (me, *plan.peers)],
    }
    if plan.certificates:
        mesh["tls"] = _tls(plan.certificates) | {"ca_file": str(plan.certificates / CA_CERTIFICATE)}
    return mesh


def _tls(folder: Path) -> dict[str, Any]:
    return {"cert_file": str(folder / CERTIFICATE), "key_file": str(folder / CERTIFICATE), "timeout": 5}
