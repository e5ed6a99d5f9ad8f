"""Small jobs for the simulated machines."""

from roust import Group, Job, Reschedule, Resources, Restart, Task

NO_RESTARTS = Restart(attempts=0)
NO_RESCHEDULES = Reschedule(attempts=0, unlimited=False)
QUICK_RESCHEDULES = Reschedule(delay=5, delay_function="constant")


def task(name="main", *, cpu=100, memory=100, env=None, **options):
    env = {key: str(value) for key, value in (env or {}).items()}
    resources = Resources(cpu=cpu, memory=memory)
    return Task(
        name=name, driver="raw_exec", config={"command": "run"}, env=env, resources=resources, **options
    )


def group(name="g", count=1, *, cpu=100, memory=100, env=None, tasks=None, **options):
    return Group(name=name, count=count, tasks=tasks or (task(cpu=cpu, memory=memory, env=env),), **options)


def service(job_id, count=1, **options):
    return Job(id=job_id, groups=(group(count=count, **options),))


def batch(job_id, count=1, *, takes=5, env=None, **options):
    return Job(
        id=job_id, type="batch", groups=(group(count=count, env={"RUN": takes} | (env or {}), **options),)
    )


def system(job_id, **options):
    return Job(id=job_id, type="system", groups=(group(**options),))


def sysbatch(job_id, *, takes=5, env=None, **options):
    return Job(id=job_id, type="sysbatch", groups=(group(env={"RUN": takes} | (env or {}), **options),))


def work_of(tasks):
    """What a process would notice."""
    return [(each.name, each.env, each.resources) for each in tasks]
