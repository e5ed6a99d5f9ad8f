"""The keeper's main loop: obey the agent, record what happens, and only then tell it."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from roust_agent.keeper import cgroups, journal
from roust_agent.keeper.connection import Connection
from roust_agent.keeper.diagnostics import warn
from roust_agent.keeper.guests import Guests
from roust_agent.keeper.journal import Journal
from roust_agent.keeper.launcher import Launcher
from roust_agent.keeper.loop import Loop
from roust_agent.keeper.messages import (
    VERSION,
    Exited,
    Forget,
    Instruction,
    Inventory,
    RunId,
    Signal,
    Start,
    Started,
    Stop,
)
from roust_agent.keeper.orphans import end_orphans
from roust_agent.keeper.run import Run

_FIRST_AGENT_SECONDS = 5.0
_JOURNAL_RETRY_SECONDS = 0.5


class Keeper:
    def __init__(self, folder: Path, listener: socket.socket, guest_listener: socket.socket) -> None:
        exits = _recover(folder)
        self._journal = Journal(folder, dict(exits))
        self._told: dict[RunId, Started | Exited] = dict(exits)
        self._untold: list[Started | Exited] = []  # waiting for the journal to reach the disk
        self._known = set(exits)
        self._live: dict[RunId, Run] = {}
        self._agents: set[Connection] = set()
        self._expecting_agent = True
        self._journal_failing = False
        self._cgroup = cgroups.own_cgroup()
        self._listener = listener
        self._loop = Loop()
        self._launcher = Launcher(self._loop, self._journal, self._on_gone)
        self._guests = Guests(self._loop, guest_listener, self._launcher, self._live.get)

    def serve(self) -> None:
        """Return when there is no agent to serve and nothing to keep."""
        self._loop.watch(self._listener.fileno(), self._accept)
        self._loop.call_later(_FIRST_AGENT_SECONDS, self._stop_expecting_agent)
        while self._expecting_agent or self._agents or self._live or self._untold:
            self._loop.turn(at_most=_JOURNAL_RETRY_SECONDS if self._untold else None)
            if self._untold and self._sync():
                for news in self._untold:
                    self._tell(news)
                self._untold.clear()
            for agent in self._agents:
                agent.flush()

    def _accept(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            agent = Connection(self._loop, self._listener.accept()[0], self._obey, self._agents.remove)
            states = {run_id: run.started for run_id, run in self._live.items()} | self._told
            agent.send(Inventory(VERSION, tuple(states.values())))
            self._agents.add(agent)
            self._stop_expecting_agent()

    def _stop_expecting_agent(self) -> None:
        self._expecting_agent = False

    def _obey(self, instruction: Instruction) -> None:
        run_id = instruction.run
        run, told = self._live.get(run_id), self._told.get(run_id)
        match instruction:
            case Start() if run_id not in self._known:
                self._start(instruction)
            case Start() if told:
                self._tell(told)
            case Stop() if run_id not in self._known:
                self._record_exit(Exited(run_id, time.time(), "stopped"))
            case Stop() if run:
                run.stop(instruction)
            case Signal() if run:
                run.send_signal(instruction.signal)
            case Forget() if isinstance(told, Exited):
                self._journal.append(instruction)
                self._known.remove(run_id)
                del self._told[run_id]

    def _start(self, start: Start) -> None:
        self._known.add(start.run)
        try:
            self._live[start.run] = self._launcher.launch(start, self._untold.append, self._cgroup)
        except (OSError, ValueError) as error:
            self._record_exit(Exited(start.run, time.time(), "unstartable", error=str(error)))

    def _on_gone(self, run: Run) -> None:
        if self._live.pop(run.launch.run, None):
            self._record_exit(run.finish())
        else:
            self._guests.on_gone(run)
            self._sync()  # which keeps the journal short

    def _record_exit(self, exited: Exited) -> None:
        self._known.add(exited.run)
        self._journal.append(exited)
        self._untold.append(exited)

    def _sync(self) -> bool:
        try:
            self._journal.sync()
        except OSError as error:
            if not self._journal_failing:
                warn("holding back news until the journal can be written", error=error)
            self._journal_failing = True
        else:
            self._journal_failing = False
        return not self._journal_failing

    def _tell(self, news: Started | Exited) -> None:
        self._told[news.run] = news
        for agent in self._agents:
            agent.send(news)


def _recover(folder: Path) -> dict[RunId, Exited]:
    records = journal.read(folder)
    end_orphans(records)
    return {
        run: record
        if isinstance(record, Exited)
        else Exited(run, time.time(), "vanished", started_at=record.at)
        for run, record in records.items()
        if run.attempt >= 0
    }
