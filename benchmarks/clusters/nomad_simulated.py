"""Simulated nodes, registered with a Nomad server over its RPC port. They never heartbeat or run anything."""

import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgpack

_CONNECTIONS = 16  # each serves one call at a time, and several let raft batch its writes
_NOMAD_RPC = b"\x01"


class _Rpc:
    """After one byte that names the protocol, each request and reply is a header and a body."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._replies = msgpack.Unpacker(connection.makefile("rb", 0), raw=True, strict_map_key=False)
        connection.sendall(_NOMAD_RPC)

    def call(self, method: str, **body: Any) -> None:
        header = {"ServiceMethod": method, "Seq": 0}
        self._connection.sendall(msgpack.packb(header) + msgpack.packb({"Region": "global", **body}))
        reply, _ = self._replies.unpack(), self._replies.unpack()
        if error := reply[b"Error"]:
            raise RuntimeError(f"{method}: {error.decode()}")


def _node(number: int) -> dict[str, Any]:
    cores = [{"ID": core, "Grade": True, "BaseSpeed": 2000} for core in range(16)]
    address = {"Family": "ipv4", "Alias": "default", "Address": "127.0.0.1"}
    return {
        "ID": str(uuid.uuid4()),
        "SecretID": str(uuid.uuid4()),
        "Name": f"sim-{number}",
        "Datacenter": "dc1",
        "Attributes": {
            "kernel.name": "linux",
            "cpu.arch": "amd64",
            "nomad.version": "1.11.3",
            "driver.raw_exec": "1",
            "unique.hostname": f"sim-{number}",
        },
        "Meta": {"rack": f"r{number % 50}"},
        "Drivers": {"raw_exec": {"Detected": True, "Healthy": True}},
        "NodeResources": {
            "Processors": {"Topology": {"Nodes": b"\x00", "Cores": cores}},
            "Memory": {"MemoryMB": 65_536},
            "Disk": {"DiskMB": 500_000},
            "Networks": [{"Mode": "host", "Device": "lo", "IP": "127.0.0.1", "MBits": 1000}],
            "NodeNetworks": [{"Mode": "host", "Device": "lo", "Addresses": [address]}],
        },
        "ReservedResources": {},
    }


def register(rpc_port: int, count: int) -> None:
    def register_share(first: int) -> None:
        with socket.create_connection(("127.0.0.1", rpc_port), timeout=30) as connection:
            rpc = _Rpc(connection)
            for node in map(_node, range(first, count, _CONNECTIONS)):
                rpc.call("Node.Register", Node=node)
                rpc.call("Node.UpdateStatus", NodeID=node["ID"], Status="ready", AuthToken=node["SecretID"])

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(register_share, range(_CONNECTIONS)))
