"""Many nodes in one process, which run nothing: `python -m roust_agent.simulated CONFIG`."""

import asyncio
import sys
import time
import uuid
from contextlib import aclosing
from itertools import cycle
from pathlib import Path

import msgspec

from roust_protocol import subjects
from roust_protocol.bus import Bus, Envelope
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.daemon import run_daemon
from roust_protocol.files import read_json
from roust_protocol.model.inventory import Inventory
from roust_protocol.model.job import Amounts
from roust_protocol.model.progress import Progress, TaskEvent, TaskState
from roust_protocol.model.receipts import Failure
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import (
    MAX_REPORTS,
    Ack,
    Assignment,
    Forwarded,
    FromNode,
    Heartbeat,
    Hello,
    Order,
    Recall,
    Recollection,
    Report,
    ToNode,
)
from roust_protocol.requests import Reply
from roust_protocol.timings import Timings

RACKS = 50
_CORES, _MHZ = 16, 2000
_CAPACITY = Amounts(cpu=_CORES * _MHZ, memory=64 * 1024, disk=500_000)
_BEATS_AT_A_TIME = 200
_EVENTS = (  # as many as a real task has by then, so that the servers hold as much
    ("Received", "Task received by client"),
    ("Task Setup", "Building Task Directory"),
    ("Started", "Task started by client"),
)
_decode = msgspec.msgpack.Decoder(ToNode).decode


class Simulation(msgspec.Struct, frozen=True):
    credential: Credential
    first: int
    count: int
    silent: bool  # leave allocs pending, instead of reporting them as running
    timings: Timings = Timings()

    @property
    def names(self) -> list[str]:
        return [f"sim-{number}" for number in range(self.first, self.first + self.count)]


class _Node:
    def __init__(self, name: str, number: int, silent: bool) -> None:
        self._id = str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
        self._name, self._number, self._silent = name, number, silent
        self._applied: int | None = None
        self._unacknowledged: dict[str, Progress] = {}

    def beat(self) -> list[FromNode]:
        if self._applied is not None:
            return [*self._report(self._unacknowledged), Heartbeat(self._id, self._applied, time.time())]
        return [Hello(self._fingerprint())]

    def hear(self, message: ToNode) -> list[FromNode]:
        if isinstance(message, Ack):
            for alloc, revision in message.reports.items():
                if alloc in self._unacknowledged and self._unacknowledged[alloc].revision <= revision:
                    del self._unacknowledged[alloc]
            if message.version != self._applied:
                self._applied = None
        elif isinstance(message, Order) and message.base in (None, self._applied):
            self._applied = message.version
            news = {} if self._silent else {assignment.id: _running(assignment) for assignment in message.run}
            news |= dict.fromkeys(message.stop, Progress(revision=2**32))
            self._unacknowledged |= news
            return self._report(news)
        elif isinstance(message, Recall):  # it remembers nothing, so its allocs are placed again
            self._applied = None
            return [Recollection(self._fingerprint(), message.stamp.incarnation, message.after)]
        return []

    def _fingerprint(self) -> Fingerprint:
        attributes = {"kernel.name": "linux", "cpu.arch": "amd64", "unique.hostname": self._name}
        meta = {"rack": f"r{self._number % RACKS}"}
        address = f"127.1.{self._number // 250}.{self._number % 250 + 1}"
        inventory = Inventory(cores=tuple(range(_CORES)), core_mhz=_MHZ, host_networks={"default": address})
        return Fingerprint(
            self._id, _CAPACITY, drivers=("raw_exec",), attributes=attributes, meta=meta, inventory=inventory
        )

    def _report(self, reports: dict[str, Progress]) -> list[FromNode]:
        items = list(reports.items())
        return [
            Report(self._id, dict(items[at : at + MAX_REPORTS])) for at in range(0, len(items), MAX_REPORTS)
        ]


def _running(assignment: Assignment) -> Progress:
    obeyed = max((action.serial for action in assignment.actions), default=0)
    now = time.time()
    state = TaskState("running", started_at=now, events=tuple([TaskEvent(now, *event) for event in _EVENTS]))
    tasks = {task.name: state for task in assignment.job.groups[0].tasks}
    return Progress(1 + obeyed, tasks, healthy=True, obeyed=obeyed)


async def simulate(simulation: Simulation) -> None:
    numbered = enumerate(simulation.names, simulation.first)
    nodes = {name: _Node(name, number, simulation.silent) for number, name in numbered}
    async with aclosing(await Connection.open(simulation.credential)) as bus:

        async def hear(envelope: Envelope) -> None:
            if not (node := nodes.get(name := subjects.name_in(envelope.subject))):
                return
            if isinstance(message := _decode(envelope.data), Forwarded):
                failure = Failure("refused", f"{name} is simulated: it runs nothing and stores nothing")
                await bus.publish(envelope.reply, msgspec.msgpack.encode(Reply(failure=failure)))
            else:
                await _send(bus, name, node.hear(message))

        await bus.subscribe(subjects.to_node("*"), hear)
        for name, node in nodes.items():  # all join at once
            await _send(bus, name, node.beat())
        await _beat_in_turn(bus, nodes, simulation.timings.heartbeat)


async def _beat_in_turn(bus: Bus, nodes: dict[str, _Node], period: float) -> None:
    """Each keeps to the period, however busy the process is, but none makes up for beats that it missed."""
    names, due = list(nodes), time.monotonic() + period
    for first in cycle(range(0, len(names), _BEATS_AT_A_TIME)):
        await asyncio.sleep(due - time.monotonic())
        for name in (turn := names[first : first + _BEATS_AT_A_TIME]):
            await _send(bus, name, nodes[name].beat())
        due = max(due + period * len(turn) / len(names), time.monotonic() - period / 2)


async def _send(bus: Bus, name: str, messages: list[FromNode]) -> None:
    for message in messages:
        await bus.publish(subjects.from_node(name), msgspec.msgpack.encode(message))


if __name__ == "__main__":
    run_daemon("simulator", simulate(read_json(Path(sys.argv[1]), Simulation)))
