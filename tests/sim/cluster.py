"""A simulated cluster, and the verbs with which tests and fault schedules drive it."""

import asyncio
import contextlib
import inspect
import io
import random
import sys
from itertools import count

import structlog
from msgspec.structs import replace

from roust import Client
from roust.transport import Transport
from roust_agent import world as agent_world
from roust_agent.agent import Agent
from roust_agent.core.boot import Boot
from roust_protocol.errors import RoustError
from roust_protocol.model.job import Amounts, JobKey
from roust_protocol.model.members import KEYHOLDER, Token
from roust_protocol.model.records import Alloc, Fingerprint
from roust_protocol.model.rights import Rights
from roust_protocol.timings import Timings
from roust_server import world as server_world
from roust_server.bus.authority import Authority
from roust_server.election import serve
from roust_server.events import CollectionDue, SnapshotSaved
from roust_server.log.founding import new_cluster, seed_of
from roust_server.log.restoring import restored
from roust_server.log.snapshots import restore
from roust_server.settings import Settings
from tests.sim.loop import EPOCH, Process, VirtualLoop
from tests.sim.machine import Machine, Ports
from tests.sim.network import Network
from tests.sim.promises import Promises
from tests.sim.replay import decide_again
from tests.sim.storage import RemoteStore, Storage

SETTINGS = Settings(timings=Timings(ping=1.0))  # the defaults, but for pings, which would only cost time
AUTHORITY = Authority.generate()
OPERATOR = Token("operator", "operator", "", Rights(("management",)), KEYHOLDER, 0.0)


class Sim:
    def __init__(self, seed=0, settings=SETTINGS, servers=2):
        self.rng = random.Random(seed)
        self.settings = settings
        self.loop = VirtualLoop()
        self.network = Network(self.loop, self.rng)
        self.machines = {}
        self.processes = {}
        self.skews = {}
        self.complaints = []
        self.warnings = []
        self.servers = [f"server-{n}" for n in range(1, servers + 1)]
        self.promises = Promises(self.loop, self.machines, settings.timings)
        self.network.on_trouble = self._note_trouble
        self.network.on_send = self.promises.message_sent
        self.network.on_pong = self.promises.time.leader_answered
        self._found(new_cluster([OPERATOR], "cluster-1"))
        self._everyone = []
        structlog.configure(processors=[self._capture_log], cache_logger_on_first_use=False)
        for name in self.servers:
            self.start(name)
        self.operator = self._new_process("operator")
        link = self.network.link(self.operator, AUTHORITY.for_client("operator", ()))
        self.async_client = Client(_CheckedTransport(link, self.promises))
        self.client = _Blocking(self, self.async_client)

    def close(self):
        for process in self._everyone:
            process.kill()
        self.loop.failures.clear()
        self.loop.run(self.loop.now, lambda: True)
        self.loop.close()
        structlog.reset_defaults()

    # Time

    @property
    def now(self):
        return self.loop.now

    def run_for(self, seconds):
        self.loop.run(self.now + seconds)

    def run_until(self, condition, within=120):
        assert self.loop.run(self.now + within, condition), (
            f"still false after {within}s: {inspect.getsource(condition)}"
        )

    def settle(self, quiet=15, within=600):
        """Run until nothing has been decided for longer than it takes to prove health or lose a node."""
        began = self.now

        def is_quiet():
            history = reversed(self.promises.history)
            changes = (at for at, d, _ in history if not isinstance(d.event, CollectionDue | SnapshotSaved))
            return self.now - max(began, next(changes, began)) >= quiet

        self.run_until(is_quiet, within)

    # Members

    def join(self, *names, cpu=4000, memory=4096, wait=True, **fingerprint):
        for name in names:
            node = Fingerprint(
                f"id-{name}", Amounts(cpu, memory, 100_000), **{"drivers": ("raw_exec",)} | fingerprint
            )
            self.machines[name] = Machine(self.loop, name, node, self.promises)
            self.start(name)
            if wait:
                self.run_until(lambda name=name: name in self.truth.nodes)

    def join_twin(self, name):
        """Another machine, whose agent claims a name that is taken."""
        twin = replace(self.machines[name].fingerprint, id="id-twin")
        self.machines["twin"] = Machine(self.loop, name, twin, self.promises)
        self.start("twin")

    def start(self, name):
        if name in self.processes and self.processes[name].alive:
            return
        process = self.processes[name] = self._new_process(name)
        bus = self.network.link(process)
        if name in self.machines:
            self._note_absence(name)
            machine = self.machines[name]
            ports = Ports(machine, process)
            clocks = (
                process.clock,
                Boot(str(machine.booted_at), process.clock() - self.now + machine.booted_at),
            )
            world = agent_world.World(
                machine.name, machine.fingerprint, bus, ports, ports, *clocks, self.settings.timings
            )
            process.spawn(Agent(world).run())
        else:
            store, seeds = RemoteStore(self.storage, process), self._new_seed
            keys = AUTHORITY, self._update_account, self._log_ends
            process.spawn(
                serve(server_world.World(name, bus, store, process.clock, seeds, self.settings, *keys))
            )

    def client_with(self, *grants):
        name = f"token-{len(self.truth.members.tokens)}"
        self.client.create_token(name, *grants)
        token_id = self.truth.members.token_named(name).id
        link = self.network.link(self._new_process(token_id), AUTHORITY.for_client(token_id, ()))
        return _Blocking(self, Client(Transport(link)))

    def kill(self, name):
        """SIGKILL of a server or an agent. A node's tasks go on."""
        self._note_absence(name, until=float("inf"))
        self.processes[name].kill()

    def terminate(self, name):
        """SIGTERM of an agent, which says goodbye."""
        process = self.processes[name]
        if process.alive and process.tasks:
            self._note_absence(name, until=float("inf"))
            process.tasks[0].cancel()
            self.loop.outside(0.0001, process.kill)

    def cut_power(self, name):
        self.kill(name)
        self.machines[name].lose_keeper()
        self.machines[name].booted_at = self.now

    def freeze(self, name):
        self._note_absence(name, until=float("inf"))
        self.processes[name].freeze()

    def thaw(self, name):
        if self.processes[name].alive:
            self._note_absence(name)
            self.processes[name].thaw()

    def partition(self, name):
        self._note_trouble(name)
        self.network.cut(name)
        self.storage.unreachable.add(name)

    def mend(self, name):
        if name in self.network.mute or name in self.network.deaf:
            self._note_trouble(name)
        self.network.mend(name)
        self.storage.unreachable.discard(name)

    def restart_with_clock(self, name, wrong_by):
        """A running server's or agent's clock never jumps."""
        self.kill(name)
        self.skews[name] = wrong_by
        self.start(name)

    # Disasters. Each kills every server, and starts them again on other data

    def found_another_cluster(self):
        with self._servers_replaced():
            self._found(new_cluster([OPERATOR], "cluster-2"))

    def restore(self, backup, clock_wrong_by=0.0):
        _, state = restored(
            io.BytesIO(backup.data), "the backup", AUTHORITY, EPOCH + self.now + clock_wrong_by
        )
        with self._servers_replaced():
            self._found(state)

    def copy_data(self):
        return self.first_snapshot, self.storage.copy()

    def put_back(self, data):
        seed, storage = data
        with self._servers_replaced():
            self._use(seed, storage.copy())

    @property
    def truth(self):
        return self.promises.truth

    @property
    def leader(self):
        return self.truth.cluster.leader

    # What there is

    def allocs(self, job, **fields):
        """Oldest first, as the log has them."""
        known = self.truth.jobs.get(JobKey("default", job))
        allocs = known.allocs.values() if known else ()
        return [a for a in allocs if all(getattr(a, field) == value for field, value in fields.items())]

    def running(self, job=None):
        """The processes that really run."""
        tasks = (task for machine in self.machines.values() for task in machine.running.values())
        return [task for task in tasks if job in (None, task.launch.assignment.job.id)]

    def ever_ran(self, job):
        return [task for task in self.promises.tasks if task.launch.assignment.job.id == job]

    def crash_task(self, alloc, code=1):
        machine = self.machines[alloc.node]
        machine.end(next(run for run in machine.running if run.alloc == alloc.id), code)

    def waits(self, job):
        evaluation = self.client.job(job).evaluation
        return list(evaluation.waits) if evaluation else []

    def story(self, job, since=0.0):
        """What happened to the job's allocs, a line each."""
        lines = []
        for at, decision, before in self.promises.history:
            for alloc in decision.changes if at >= since else ():
                if isinstance(alloc, Alloc) and alloc.job.id == job:
                    lines += (f"{alloc.name} {what}" for what in _news(before[alloc.id], alloc))
        return lines

    def _found(self, state):
        state.cluster = replace(state.cluster, bus="replicated" if self.servers[1:] else "", snapshots=())
        storage = Storage(self.network, self.settings.timings.bus_timeout)
        storage.snapshots[0] = asyncio.run(seed_of(state))
        self._use(storage.snapshots[0], storage)

    def _use(self, seed, storage):
        self.first_snapshot, self.storage = seed, storage
        self.promises.follow(storage, asyncio.run(restore(seed))[0])
        storage.rare = self.promises.rare
        storage.on_frame = self.promises.frame_landed
        storage.on_lock = self.promises.lock_written

    @contextlib.contextmanager
    def _servers_replaced(self):
        lost = self.storage
        for server in self.servers:
            self.kill(server)
        lost.on_frame = lost.on_lock = lambda *_: None  # for what is still in flight
        decide_again(self.first_snapshot, lost.frames)
        yield
        self.storage.unreachable = lost.unreachable
        for server in self.servers:
            self.start(server)

    def _new_seed(self):
        seed = self.rng.randbytes(16)
        self.promises.decided_at[seed] = self.now
        return seed

    async def _log_ends(self, servers):
        return [len(self.storage.frames)] * 2

    async def _update_account(self, jwt):
        return True

    def _new_process(self, name):
        self._everyone.append(Process(self.loop, name, self.skews.get(name, 0.0)))
        return self._everyone[-1]

    def _note_trouble(self, name):
        troubled_at = self.promises.troubled_at
        troubled_at[name] = max(troubled_at.get(name, 0), self.now)

    def _note_absence(self, name, until=None):
        self.promises.troubled_at[name] = self.promises.agent_absent_at[name] = until or self.now

    def _capture_log(self, _, level, entry):
        if entry.get("exc_info"):
            self.loop.failures.append(sys.exception())
        elif level == "error":
            self.complaints.append(entry["event"])
        elif level == "warning":
            self.warnings.append(entry["event"])
        raise structlog.DropEvent


def _news(old, alloc):
    if old is None:
        yield f"placed on {alloc.node}"
        return
    if alloc.stopped_because and not old.stopped_because:
        yield f"stopped on {alloc.node}: {alloc.stopped_because}"
    if alloc.available and not old.available:
        yield f"healthy on {alloc.node}"
    if alloc.status != old.status and alloc.status in ("complete", "failed", "unknown"):
        yield f"{alloc.status} on {alloc.node}"


class _CheckedTransport(Transport):
    def __init__(self, link, promises):
        super().__init__(link)
        self._promises = promises
        self._ids = count()

    def new_request_id(self):
        return f"request-{next(self._ids)}"

    async def _deliver(self, request):
        asked_at, losses = self._promises.truth.index, self._promises.losses
        reply = await super()._deliver(request)
        if losses == self._promises.losses:
            self._promises.reply_received(request, reply, asked_at)
        return reply


class _Blocking:
    """The client, for stories: each call runs the cluster until it is answered."""

    def __init__(self, sim, client):
        self._sim = sim
        self._client = client

    def __getattr__(self, method):
        def call(*arguments, **options):
            async def attempt():
                try:
                    return await getattr(self._client, method)(*arguments, **options)
                except RoustError as error:
                    return error

            task = self._sim.operator.spawn(attempt())
            self._sim.run_until(lambda: task.done())
            if isinstance(task.result(), RoustError):
                raise task.result()
            return task.result()

        return call
