"""Writes into the history what the cluster says of itself, and what its machines have witnessed."""

import asyncio
import contextlib

from roust import RoustError
from tests.chaos.history import AllocSeen, Exit, JobSeen, JobsRead, NodeSeen, NodesRead, Run
from tests.chaos.waiting import now

_EVERY = 0.25


class Observer:
    def __init__(self, client, machines, history):
        self._client, self._machines, self._history = client, machines, history
        self._views = {}  # by job, as of the last read of its allocs
        self._runs = {}

    async def run(self):
        await asyncio.gather(self._watch_nodes(), self._poll())

    async def _watch_nodes(self):
        """A watch, because a poll would miss a node that is down for an instant."""
        while True:
            asked = now()
            with contextlib.suppress(RoustError):
                async for views in self._client.watch_nodes():
                    nodes = {view.node.name: _node_seen(view) for view in views}
                    self._history.node_reads.append(NodesRead(asked, now(), nodes))
                    asked = now()
            await asyncio.sleep(_EVERY)

    async def _poll(self):
        while True:
            with contextlib.suppress(RoustError):
                await self.read_jobs()
            self.read_machines()
            await asyncio.sleep(_EVERY)

    async def read_jobs(self):
        history, asked = self._history, now()
        views = {view.key.id: view for view in await self._client.jobs()}
        history.job_reads.append(JobsRead(asked, now(), {job: _job_seen(v) for job, v in views.items()}))
        history.epochs.setdefault((await self._client.cluster()).epoch, now())
        for job, view in views.items():
            if job in history.policies and (view.status != "dead" or view != self._views.get(job)):
                asked = now()
                for alloc in await self._client.job_allocs(job):
                    self._note(alloc, asked)
                self._views[job] = view

    def _note(self, alloc, asked):
        new = AllocSeen(job=alloc.job.id, index=alloc.index, node=alloc.node, previous=alloc.previous)
        seen, reason = self._history.allocs.setdefault(alloc.id, new), alloc.stopped_because
        if reason is None:
            seen.wanted_at = max(seen.wanted_at, asked)
            seen.was_healthy |= alloc.available
        elif not seen.stop_reason:
            seen.stop_reason = "Forced" if getattr(reason, "forced", False) else type(reason).__name__
            seen.stopped_by = now()
        if alloc.progress.succeeded and not alloc.next:
            seen.succeeded_by = min(seen.succeeded_by, now())

    def read_machines(self):
        for machine in self._machines:
            for facts in machine.new_events():
                event, at, key = facts.pop("event"), facts.pop("at"), (machine.name, facts.pop("run", None))
                if event == "exit":
                    self._history.exits.append(Exit(machine.name, at, facts["code"]))
                elif event == "started":
                    self._runs[key] = Run(node=machine.name, started=at, **facts)
                    self._history.runs.append(self._runs[key])
                else:
                    setattr(self._runs[key], event, at)


def _job_seen(view):
    count = sum(group.desired for group in view.groups.values())
    healthy, busy = sum(group.healthy for group in view.groups.values()), view.evaluation is not None
    return JobSeen(view.version, count, view.stopped, busy, view.status == "dead", healthy)


def _node_seen(view):
    drain = (view.drain.turn, view.drain.ticket, view.drain.forced) if view.drain else ()
    return NodeSeen(view.node.status, view.node.eligible, *drain)
