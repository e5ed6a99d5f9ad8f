"""Random, valid jobs and changes to them. Plain ones ask for nothing but room."""

from msgspec.structs import replace

from roust import Disconnect, Job, Migrate, Restart, Update
from roust_protocol.model.job import Parameterized, Periodic
from tests.sim import needs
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
_TYPES = {"web": "service", "api": "service", "work": "batch"}
_FURTHER_TYPES = {"logs": "system", "setup": "sysbatch", "cron": "batch", "call": "batch"}
_EVERY_TEN_SECONDS = "*/10 * * * * * *"


class RandomJobs:
    def __init__(self, rng, plain):
        self._rng = rng
        self._plain = plain

    def first(self):
        further = () if self._plain else self._rng.sample(list(_FURTHER_TYPES.items()), 2)
        return {name: self._job(name, kind) for name, kind in (*_TYPES.items(), *further)}

    def changed(self, job):
        rng = self._rng
        first, *others = job.groups
        if self._sometimes(0.25):
            first = self._with_needs(first, job)
        elif rng.random() < 0.2:
            others = [] if others else [self._group("b", job)]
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
        return replace(job, groups=(first, *others))

    def _sometimes(self, chance):
        return not self._plain and self._rng.random() < chance

    def _maybe(self, chance, choices):
        return (self._rng.choice(list(choices)),) if self._sometimes(chance) else ()

    def _job(self, name, kind):
        rng = self._rng
        labels = "ab"[: rng.choice([1, 1, 2])]
        job = Job(id=name, type=kind)
        job = replace(job, groups=tuple(self._group(label, job) for label in labels))
        job = replace(job, priority=rng.choice([50, 70]))
        if self._plain:
            return job
        overlap = rng.random() < 0.5
        return replace(
            job,
            priority=rng.choice([20, 50, 55, 70, 90]),
            node_pool=rng.choice(["default", "all"]),
            datacenters=rng.choice([("*",), ("dc*",), ("*",), ("dc1",)]),
            constraints=self._maybe(0.2, [*needs.CONSTRAINTS, *(() if job.per_node else needs.DISTINCT)]),
            after=self._maybe(0.3, ["web", "work"]) if name in ("api", "logs") else (),
            periodic=Periodic(cron=_EVERY_TEN_SECONDS, prohibit_overlap=overlap) if name == "cron" else None,
            parameterized=Parameterized(meta_optional=("note",)) if name == "call" else None,
        )

    def _group(self, name, job):
        rng = self._rng
        tasks = tuple(self._task(label, job.is_batch) for label in "xy"[: rng.choice([1, 1, 2])])
        pace = {
            "update": Update(max_parallel=rng.randint(0, 2), min_healthy_time=rng.choice([0, 1, 4])),
            "migrate": Migrate(max_parallel=rng.randint(1, 2), min_healthy_time=rng.choice([0, 1, 4])),
            "reschedule": QUICK_RESCHEDULES,
        }
        if job.per_node:
            del pace["migrate"]
        restart = Restart(attempts=rng.randint(0, 2), delay=1, interval=3600 if job.is_batch else 30)
        made = group(
            name,
            1 if job.per_node else rng.randint(1, 4 if job.id in _TYPES else 2),
            tasks=tasks,
            restart=restart,
            disconnect=rng.choice(_DISCONNECTS),
            **({} if job.is_batch else pace),
        )
        return self._with_needs(made, job)

    def _task(self, name, is_batch):
        rng = self._rng
        env = {"STOP": rng.choice([0.01, 0.01, 2, 30]), "VERSION": 0}
        if is_batch:
            env |= {"RUN": rng.choice([0.5, 6, 20]), "EXIT": rng.choice([0, 0, 0, 0, 3])}
        return task(name, cpu=rng.choice([100, 300]), memory=rng.choice([100, 200, 400]), env=env)

    def _with_needs(self, made, job):
        made = replace(
            made,
            tasks=tuple(map(self._task_with_needs, made.tasks)),
            constraints=self._maybe(0.3, needs.CONSTRAINTS),
            networks=self._maybe(0.4, needs.NETWORKS),
        )
        return (
            made
            if job.per_node
            else replace(
                made,
                constraints=made.constraints + self._maybe(0.25, needs.DISTINCT),
                affinities=self._maybe(0.3, needs.AFFINITIES),
                spreads=self._maybe(0.3, needs.SPREADS),
            )
        )

    def _task_with_needs(self, made):
        resources = replace(
            made.resources,
            devices=self._maybe(0.2, [needs.GPU]),
            memory_max=1000 * self._sometimes(0.1),
            **({"cores": 1, "cpu": 100} if self._sometimes(0.15) else {"cores": 0}),
        )
        return replace(made, resources=resources, constraints=self._maybe(0.1, needs.CONSTRAINTS))
