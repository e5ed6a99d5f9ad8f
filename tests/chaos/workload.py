"""Operators at work. Each job has one, who repeats a command until it is acknowledged."""

import asyncio
import contextlib
import random
from itertools import count as counting

from roust import NotFound, RoustError, Unreachable
from tests.chaos.history import Command, Policy
from tests.chaos.jobs import job
from tests.chaos.waiting import now

# Services take at most 1,300 MB of the 3,000, so all fits in the end. Batch work crowds it meanwhile.
_SERVICES = {
    "web": (Policy(update=1, migrate=1), 200, range(2, 5)),
    "api": (Policy(update=2, migrate=1), 100, range(3, 6)),
}
_DEADLINE = 3600  # of a drain: longer than any run, and shorter than any jump of a clock


class Workload:
    def __init__(self, client, nodes, history, seed):
        self._client, self._nodes, self._history, self._seed = client, nodes, history, seed
        self._finishing = asyncio.Event()

    async def run(self):
        """Returns after `finish`, with every command acknowledged and every drain called off."""
        async with asyncio.TaskGroup() as operators:
            operators.create_task(self._keep_ledger())
            operators.create_task(self._drain_nodes(self._rng("drains")))
            for family in _SERVICES:
                operators.create_task(self._run_services(family, self._rng(family)))
            for family in ("sums", "maps"):
                operators.create_task(self._run_batches(family, self._rng(family)))

    def finish(self):
        self._finishing.set()

    async def _keep_ledger(self):
        """Many writes, any one of which would be missed. Their bulk brings on snapshots."""
        self._history.policies["ledger"] = Policy()
        for revision in counting():
            await self._submit(job("ledger", count=0, revision=revision, padding=16_000))
            if not await self._pause(0.1):
                return

    async def _run_services(self, family, rng):
        policy, memory, counts = _SERVICES[family]
        for serial in counting(1):
            name, count = f"{family}-{serial}", rng.choice(counts)
            self._history.policies[name] = policy
            for revision in range(rng.randint(4, 12)):
                stops_in = rng.choice([0, 0.2, 0.6])
                await self._submit(
                    job(name, policy, count=count, revision=revision, memory=memory, stops_in=stops_in)
                )
                if not await self._pause(rng.uniform(1, 10)):
                    return
                if rng.random() < 0.4:
                    count = rng.choice([other for other in counts if other != count])
                    await self._scale(name, count, revision)
                    if not await self._pause(rng.uniform(0.5, 4)):
                        return
            await self._send("stop", name, lambda name=name: self._client.stop_job(name))

    async def _run_batches(self, family, rng):
        policy = Policy(type="batch")
        for serial in counting(1):
            name, count = f"{family}-{serial}", rng.randint(1, 3)
            self._history.policies[name] = policy
            shape = {"memory": rng.choice([200, 300, 500]), "works_for": rng.choice([0.05, 0.5, 2, 4])}
            await self._submit(job(name, policy, count=count, stops_in=0.3, **shape))
            if await self._pause(rng.uniform(0.5, 3)) and rng.random() < 0.4:
                await self._scale(name, count + 1, 0)  # a new version is a chance to forget what is done
            while await self._pause(0.5) and self._is_busy(name):
                pass
            if self._finishing.is_set():
                return

    async def _drain_nodes(self, rng):
        while await self._pause(rng.uniform(2, 10)):
            nodes = rng.sample(self._nodes, rng.choice([1, 2, 2]))
            for node in nodes:
                force = rng.random() < 0.1
                await self._send(
                    "force" if force else "drain",
                    node,
                    lambda node=node, force=force: self._client.drain_node(
                        node, deadline=_DEADLINE, force=force
                    ),
                )
            for node in nodes:  # each comes back in turn, as its room may be what the next one waits for
                give_up = now() + rng.uniform(4, 12)
                while await self._pause(0.5) and self._is_draining(node) and now() < give_up:
                    pass
                await self._send("cancel", node, lambda node=node: self._client.cancel_drain(node))

    def _is_busy(self, name):
        seen = self._history.job_reads[-1].jobs.get(name) if self._history.job_reads else None
        return seen is not None and not seen.dead

    def _is_draining(self, node):
        return not self._history.node_reads or self._history.node_reads[-1].nodes[node].turn

    async def _submit(self, spec):
        (group,) = spec.groups
        wish = {"count": group.count, "revision": int(group.tasks[0].env["REVISION"])}
        await self._send("run", spec.id, lambda: self._client.run_job(spec), **wish)

    async def _scale(self, name, count, revision):
        await self._send(
            "scale", name, lambda: self._client.scale_job(name, count), count=count, revision=revision
        )

    async def _send(self, kind, subject, call, **wish):
        while True:
            self._history.commands.append(command := Command(kind=kind, subject=subject, sent=now(), **wish))
            try:
                outcome = await call()
            except Unreachable as error:
                command.error = str(error)
                continue
            except RoustError as error:
                command.answered, command.result, command.error = now(), "refused", str(error)
                if isinstance(error, NotFound):  # collected, or lost: the reads will tell
                    return
                await asyncio.sleep(0.5)
                continue
            command.answered, command.result = now(), "acknowledged"
            command.version, command.unchanged = outcome.version, outcome.unchanged
            return

    async def _pause(self, seconds):
        """False once it is time to finish."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._finishing.wait(), seconds)
        return not self._finishing.is_set()

    def _rng(self, operator):
        return random.Random(f"{self._seed} {operator}")
