"""A real dev cluster, and shell tasks that write down what happens to them."""

import asyncio
import contextlib
import inspect
import os
import signal
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from roust import Group, Job, Migrate, Reschedule, Resources, Restart, Task, Update
from roust_protocol.connection import Connection
from roust_protocol.timings import Timings
from roust_server.log.jetstream import JetStreamStore
from roust_server.log.store import Unavailable

# However busy the machine is, no node is taken for dead.
PATIENT = Timings(heartbeat=0.25, node_silence=90, idle_append=0.25, stall=0.75, ping=0.1, leader_silence=2)
WATCHFUL = replace(PATIENT, node_silence=3)

# `note EVENT` adds a line to the ledger. `hold NAME` returns once the test has called `release(NAME)`.
_PRELUDE = """
note() { echo "$1 $NOMAD_JOB_ID $NOMAD_ALLOC_ID $NODE ${2:-$$}" >> "$OUT/ledger"; }
hold() { until [ -e "$OUT/$1" ]; do sleep 0.05; done; }
"""
FOREVER = "note start; exec sleep 600"
SLOW_TO_EXIT = "trap 'note stopping; hold exit; note exit; exit' INT; note start; hold never"


class Note(NamedTuple):
    event: str
    job: str
    alloc: str
    node: str
    pid: int


async def until(condition, seconds=60):
    """Returns the condition's first true value. It may be async."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert asyncio.get_running_loop().time() < deadline, f"never true: {inspect.getsource(condition)}"
        await asyncio.sleep(0.02)


async def answer_to(call):
    """A bus of several servers drops some requests while it elects and finds its routes."""

    async def answered():
        with contextlib.suppress(Unavailable):
            return [await call()]

    return (await until(answered, 90))[0]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def frozen(process):
    pid = process.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        for thread in psutil.Process(pid).threads():  # each stops in its own time
            while psutil.Process(thread.id).status() != psutil.STATUS_STOPPED:
                os.sched_yield()
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


class Tasks:
    """Jobs whose tasks write a ledger, on whichever cluster `client` leads to."""

    def __init__(self, out):
        self.out = out
        self.client = None
        out.mkdir(exist_ok=True)
        (out / "ledger").touch()

    def job(self, name, script=FOREVER, *, type="service", count=1, **task):
        """It is healthy at once, and is neither restarted nor rescheduled when it fails."""
        task = {
            "config": {"command": "bash", "args": ["-c", _PRELUDE + script]},
            "resources": Resources(cpu=10, memory=10),
            "kill_timeout": 30,
            **task,
            "env": {"OUT": str(self.out), "NODE": "${node.unique.name}", **task.get("env", {})},
        }
        at_once = {"update": Update(min_healthy_time=0), "migrate": Migrate(min_healthy_time=0)}
        group = Group(
            name="main",
            count=count,
            tasks=(Task(name="main", driver="raw_exec", **task),),
            restart=Restart(attempts=0),
            reschedule=Reschedule(attempts=0, unlimited=False),
            **(at_once if type == "service" else {}),
        )
        return Job(id=name, type=type, groups=(group,))

    async def run(self, name, script=FOREVER, *, on=None, **options):
        """Returns the task's `start` note, once the cluster too knows that it runs."""
        others = [view.node.name for view in await self.client.nodes() if on and view.node.name != on]
        for node in others:
            await self.client.set_eligibility(node, False)
        await self.client.run_job(self.job(name, script, **options))
        start = await self.noted("start", name)
        await self.alloc_becomes(start.alloc, "running")
        for node in others:
            await self.client.set_eligibility(node, True)
        return start

    async def finish(self, name, script="true", **options):
        """Returns a batch job's alloc, once it has ended."""
        await self.client.run_job(self.job(name, script, type="batch", **options))
        (alloc,) = await until(lambda: self.client.job_allocs(name))
        return await self.alloc_becomes(alloc.id, "complete", "failed")

    def release(self, name):
        (self.out / name).touch()

    def notes(self, event=None, job=None):
        lines = map(str.split, (self.out / "ledger").read_text().split("\n")[:-1])
        notes = [Note(*words, int(pid)) for *words, pid in lines]
        return [note for note in notes if event in (None, note.event) and job in (None, note.job)]

    async def noted(self, event, job, nth=1):
        return (await until(lambda: self.notes(event, job)[nth - 1 :]))[0]

    async def output(self, alloc, **options):
        return b"".join([chunk async for chunk in self.client.logs(alloc, **options)])

    async def alloc_becomes(self, alloc, *statuses):
        async with asyncio.timeout(60):
            return await anext(a async for a in self.client.watch_alloc(alloc) if a.status in statuses)

    async def node_becomes(self, node, status):
        async with asyncio.timeout(60):
            return await anext(v.node async for v in self.client.watch_node(node) if v.node.status == status)

    async def leader_after(self, epoch):
        async def newer():
            return (found := await self.client.cluster()).epoch > epoch and found

        return await until(newer)


class Cluster(Tasks):
    def __init__(self, dev, out, stack):
        super().__init__(out)
        self.dev = dev
        self.authority = dev.layout.authority
        self.urls = dev.layout.servers
        self._stack = stack

    def agent(self, node="node-1"):
        return self.dev.member(node).processes[0]

    def bus(self, server="server-1"):
        return self.dev.member(server).processes[0]

    def scheduler(self, server="server-1"):
        return self.dev.member(server).processes[1]

    async def connect(self, credential):
        return await self._stack.enter_async_context(
            contextlib.aclosing(await Connection.open(credential, 60))
        )

    async def storage(self):
        return await self.connect(self.authority.for_storage("test", self.urls))

    async def store(self):
        return JetStreamStore(await self.storage(), timeout=10)
