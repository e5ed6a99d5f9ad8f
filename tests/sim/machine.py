"""A node's machine: a disk, a keeper and tasks, all of which outlive an agent.

A task's `env` scripts it: RUN is how long it runs, EXIT its code, STOP how long it takes to obey a signal.
"""

from dataclasses import dataclass

from msgspec.msgpack import decode, encode

from roust_agent.core.alloc import AllocRun
from roust_agent.core.effects import Discard, Launch
from roust_agent.core.node import Memory
from roust_agent.keeper.messages import VERSION, Exited, Forget, Inventory, Signal, Started, Stop

_LATENCY = 0.002


@dataclass(eq=False)
class TaskProcess:
    launch: Launch
    node: str
    started: float
    stop_sent: float | None = None
    ended: float | None = None
    succeeded: bool = False

    @property
    def name(self):
        job = self.launch.assignment.job
        return f"{job.id}.{job.groups[0].name}[{self.launch.assignment.index}]"

    @property
    def slot(self):
        return self.name, self.node if self.launch.assignment.job.type in ("system", "sysbatch") else ""


class Machine:
    def __init__(self, loop, name, fingerprint, observer):
        self.name = name
        self.fingerprint = fingerprint
        self.booted_at = loop.now
        self.running = {}
        self.signals = []
        self.folders = set()
        self.start_delay = 0.0
        self.broken = False  # whatever starts here exits at once with an error
        self._loop = loop
        self._observer = observer
        self._runs = {}  # the keeper's journal
        self._listener = None
        self.wipe()

    def wipe(self):
        self.memory, self.allocs = encode(Memory()), {}

    def connect(self, process, on_news):
        self._listener = (process, on_news)
        self._tell(Inventory(VERSION, tuple(self._runs.values())))

    def obey(self, effect):
        if isinstance(effect, Discard):
            self.folders.discard(effect.alloc)
        elif isinstance(effect, Launch):
            self._launch(effect)
        elif isinstance(effect, Stop):
            self._stop(effect)
        elif isinstance(effect, Signal):
            self.signals.append(effect)
        elif isinstance(effect, Forget) and isinstance(self._runs.get(effect.run), Exited):
            del self._runs[effect.run]

    def end(self, run, code, how="exited"):
        if task := self.running.pop(run, None):
            task.ended, task.succeeded = self._loop.now, (how, code) == ("exited", 0)
            self._record(Exited(run, self._clock(), how, code, started_at=self._runs[run].at))

    def lose_keeper(self):
        listener, self._listener = self._listener, None
        for run in list(self.running):
            self.end(run, 0, "vanished")
        if listener:
            self.connect(*listener)

    def _launch(self, launch):
        run, env = launch.run, launch.task.env
        if run in self._runs:
            self._tell(self._runs[run])
            return
        self.folders.add(run.alloc)
        self.running[run] = TaskProcess(launch, self.name, self._loop.now)
        self._observer.task_started(self, self.running[run])
        self._record(Started(run, 1, self._clock()))
        if self.broken or "RUN" in env:
            lifetime, code = (0.1, 1) if self.broken else (float(env["RUN"]), int(env.get("EXIT", 0)))
            self._loop.outside(lifetime, self._end_by_itself, self.running[run], code)

    def _end_by_itself(self, task, code):
        if task.stop_sent is None and task.ended is None:
            self.end(task.launch.run, code)

    def _stop(self, stop):
        task = self.running.get(stop.run)
        if stop.run not in self._runs:
            self._record(Exited(stop.run, self._clock(), "stopped"))
        elif task and task.stop_sent is None:
            task.stop_sent = self._loop.now
            self._observer.task_told_to_stop(self, task)
            takes = float(task.launch.task.env.get("STOP", 0.01))
            code = 128 + (stop.signal if takes <= stop.timeout else 9)
            self._loop.outside(min(takes, stop.timeout), self.end, stop.run, code, "stopped")

    def _record(self, news):
        self._runs[news.run] = news
        self._tell(news)

    def _tell(self, news):
        if self._listener:
            process, on_news = self._listener
            process.later(_LATENCY + (self.start_delay if isinstance(news, Started) else 0), on_news, news)

    def _clock(self):
        return self._observer.clock()


class Ports:
    """One agent's hold on its machine: a `Host` and a `Journal`."""

    def __init__(self, machine, process):
        self._machine = machine
        self._process = process

    def load(self):
        machine = self._machine
        return decode(machine.memory, type=Memory), [
            decode(run, type=AllocRun) for run in machine.allocs.values()
        ]

    def save(self, memory, allocs):
        if not self._process.reach("before save"):
            return
        self._machine.memory = encode(memory)
        for key, run in allocs.items():
            if run:
                self._machine.allocs[key] = encode(run)
            else:
                self._machine.allocs.pop(key, None)
        self._process.reach("saved")

    async def run(self, on_news):
        self._machine.connect(self._process, on_news)

    def carry_out(self, effect):
        if self._process.reach("effect"):
            self._machine.obey(effect)

    def disk_is_full(self):
        return False
