"""An operator who does random, valid things to a cluster."""

import contextlib

from msgspec.structs import replace

from roust import Disconnect, Job, Migrate, Restart, RoustError, Update
from tests.sim.jobs import QUICK_RESCHEDULES, group, task

_DISCONNECTS = [
    Disconnect(),
    Disconnect(),
    Disconnect(lost_after=25),
    Disconnect(lost_after=60, reconcile="keep_original"),
    Disconnect(lost_after=60, reconcile="keep_replacement"),
    Disconnect(lost_after=60, reconcile="longest_running"),
    Disconnect(replace=False),
    Disconnect(stop_on_client_after=10),
]


class Operator:
    def __init__(self, sim):
        self._sim = sim
        self._rng = sim.rng
        self._client = sim.async_client
        self._jobs = {name: self._new_job(name) for name in ("web", "api", "work")}
        self.backups = []

    def submit_all(self):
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
            if job.head.held:
                self._sim.client.run_job(self._jobs[key.id])

    def drain_any(self):
        self._send(self._client.drain_node(self._rng.choice(list(self._sim.machines))))

    def _send(self, call):
        async def patiently():
            with contextlib.suppress(RoustError):
                await call

        self._sim.operator.spawn(patiently())

    def _new_job(self, name):
        is_batch = name == "work"
        groups = tuple(self._new_group(label, is_batch) for label in "ab"[: self._rng.choice([1, 1, 2])])
        return Job(
            id=name,
            type="batch" if is_batch else "service",
            priority=self._rng.choice([50, 70]),
            groups=groups,
        )

    def _new_group(self, name, is_batch):
        rng = self._rng
        tasks = tuple(self._new_task(label, is_batch) for label in "xy"[: rng.choice([1, 1, 2])])
        pace = {
            "update": Update(max_parallel=rng.randint(0, 2), min_healthy_time=rng.choice([0, 1, 4])),
            "migrate": Migrate(max_parallel=rng.randint(1, 2), min_healthy_time=rng.choice([0, 1, 4])),
            "reschedule": QUICK_RESCHEDULES,
        }
        restart = Restart(attempts=rng.randint(0, 2), delay=1, interval=3600 if is_batch else 30)
        options = {} if is_batch else pace
        return group(
            name,
            rng.randint(1, 4),
            tasks=tasks,
            restart=restart,
            disconnect=rng.choice(_DISCONNECTS),
            **options,
        )

    def _new_task(self, name, is_batch):
        rng = self._rng
        env = {"STOP": rng.choice([0.01, 0.01, 2, 30]), "VERSION": 0}
        if is_batch:
            env |= {"RUN": rng.choice([0.5, 6, 20]), "EXIT": rng.choice([0, 0, 0, 0, 3])}
        return task(name, cpu=rng.choice([100, 300]), memory=rng.choice([100, 200, 400]), env=env)

    def _changed(self, name):
        rng, job = self._rng, self._jobs[name]
        first, *others = job.groups
        if rng.random() < 0.2:
            others = [] if others else [self._new_group("b", job.type == "batch")]
        elif rng.random() < 0.15:
            first = replace(first, disconnect=rng.choice(_DISCONNECTS))
        elif rng.random() < 0.15:
            first = replace(
                first, tasks=tuple(replace(t, kill_timeout=rng.choice([1, 12])) for t in first.tasks)
            )
        elif rng.random() < 0.2:
            job = replace(job, priority=rng.randint(1, 100))
        else:
            old = first.tasks[0]
            resources = replace(old.resources, memory=rng.choice([100, 200, 400]))
            new = replace(
                old, env=old.env | {"VERSION": str(int(old.env["VERSION"]) + 1)}, resources=resources
            )
            first = replace(first, tasks=(new, *first.tasks[1:]))
        self._jobs[name] = replace(job, groups=(first, *others))
        return self._jobs[name]
