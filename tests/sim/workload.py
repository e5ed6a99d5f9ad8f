"""An operator who does random, valid things to a cluster."""

import contextlib

from msgspec.structs import replace

from roust import RoustError
from tests.sim.random_jobs import RandomJobs


class Operator:
    def __init__(self, sim, plain):
        self._sim = sim
        self._rng = sim.rng
        self._client = sim.async_client
        self.plain = plain
        self._random_jobs = RandomJobs(sim.rng, plain)
        self._jobs = self._random_jobs.first()
        self.backups = []

    def submit_all(self):
        if not self.plain:
            self._send(self._configure())
        for job in self._jobs.values():
            self._send(self._client.run_job(job))

    def act(self):
        rng, client = self._rng, self._client
        name, node = rng.choice(list(self._jobs)), rng.choice(list(self._sim.machines))
        alloc = rng.choice([a.id for a in self._sim.truth.allocs.values() if a.desired == "run"] or ["none"])
        actions = [
            (5, lambda: client.run_job(self._changed(name))),
            (2, lambda: client.run_job(self._jobs[name])),
            (3, lambda: client.scale_job(name, rng.randint(0, 6), group="a")),
            (1, lambda: client.stop_job(name, purge=rng.random() < 0.5)),
            (2, lambda: client.stop_alloc(alloc)),
            (1, lambda: client.restart_alloc(alloc)),
            (1, lambda: client.signal_alloc(alloc, "SIGHUP")),
            (5, lambda: client.drain_node(node, deadline=rng.choice([None, None, None, 15]))),
            (0.5, lambda: client.drain_node(node, force=True)),
            (3, lambda: client.cancel_drain(node)),
            (2, lambda: client.set_eligibility(node, rng.random() < 0.8)),
            (0.5, lambda: client.purge_node(node)),
            (1, lambda: client.job(name)),
            (1, lambda: client.revert_job(name, rng.randint(0, 3))),
            (0.5, lambda: client.run_job(self._changed(name), preserve_counts=True)),
            (0.5, lambda: client.run_job(self._jobs[name], check_index=0)),
            (0.5, lambda: client.evaluate_job(name)),
            (1, lambda: client.collect_garbage()),
            (0.3, lambda: client.apply_namespace("spare")),
            (0.3, lambda: client.delete_namespace("spare")),
            *(() if self.plain else self._further_actions(name, node)),
        ]
        (action,) = rng.choices([action for _, action in actions], [weight for weight, _ in actions])
        self._send(action())

    def back_up(self):
        async def keep():
            self.backups.append(await self._client.backup())

        self._send(keep())

    def tend_recovery(self):
        truth = self._sim.truth
        if any(node.status == "ahead" for node in truth.nodes.values()) and self._rng.random() < 0.3:
            self._send(self._client.recover())
        elif truth.cluster.recovering and self._rng.random() < 0.1:
            self._send(self._client.resume())

    def end_holds(self):
        for key, job in list(self._sim.truth.jobs.items()):
            if job.head.held and job.spec.parent:
                self._sim.client.stop_job(key.id)
            elif job.head.held:
                self._sim.client.run_job(self._jobs[key.id])

    def end_launches(self):
        """Returns whether there were any to end."""
        if "cron" not in self._jobs:
            return False
        job, known = self._jobs["cron"], self._sim.truth.jobs.get(self._jobs["cron"].key)
        self._jobs["cron"] = replace(job, periodic=replace(job.periodic, enabled=False))
        if is_launching := known and known.spec.periodic.enabled and not self._sim.truth.cluster.recovering:
            self._send(self._client.run_job(self._jobs["cron"]))
        return is_launching

    def drain_any(self):
        self._send(self._client.drain_node(self._rng.choice(list(self._sim.machines))))

    def _send(self, call):
        async def patiently():
            with contextlib.suppress(RoustError):
                await call

        self._sim.operator.spawn(patiently())

    def _changed(self, name):
        self._jobs[name] = self._random_jobs.changed(self._jobs[name])
        return self._jobs[name]

    def _further_actions(self, name, node):
        rng, client = self._rng, self._client
        children = [key.id for key, job in self._sim.truth.jobs.items() if job.spec.parent] or ["none"]
        return [
            (2, lambda: client.plan(self._random_jobs.changed(self._jobs[name]))),
            (1, self._configure),
            (1, lambda: client.drain_node(node, ignore_system=True)),
            (0.5, lambda: client.stop_job(rng.choice(children), purge=rng.random() < 0.5)),
            (("cron" in self._jobs) * 1, lambda: client.force_launch("cron")),
            (
                ("call" in self._jobs) * 3,
                lambda: client.dispatch_job("call", b"x", idempotency_token=rng.choice(["", "once"])),
            ),
        ]

    def _configure(self):
        rng = self._rng
        preempts = {kind: rng.random() < 0.75 for kind in ("service", "batch", "system", "sysbatch")}
        return self._client.configure_scheduling(
            algorithm=rng.choice(["binpack", "spread"]), preempts=preempts
        )
