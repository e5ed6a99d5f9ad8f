"""The rules for when a job starts: periodic, parameterized and after."""

from roust_protocol.errors import quoted
from roust_protocol.model.findings import FieldPath, Finding, Findings
from roust_protocol.model.job import Job, Parameterized, Periodic

MAX_CRONS = 32
MAX_AFTER = 100


def check_launching(job: Job) -> Findings:
    for name, block in (("periodic", job.periodic), ("parameterized", job.parameterized)):
        if block and not job.is_batch:
            yield Finding((name,), f"a {job.type} job cannot be {name}", 'set type = "batch" or "sysbatch"')
    if job.periodic:
        yield from _check_periodic(job.periodic)
    if job.parameterized:
        yield from _check_parameterized(job.parameterized)
    if len(job.after) > MAX_AFTER:
        yield Finding(("after",), f"after names {len(job.after)} jobs, and the limit is {MAX_AFTER}")
    elif job.id in job.after:
        yield Finding(("after",), "after names the job itself, which could then never start", "remove it")


def _check_periodic(periodic: Periodic) -> Findings:
    from roust_protocol.model.schedules import BadSchedule, next_match, zone_named  # few jobs need it

    if periodic.cron and periodic.crons:
        yield Finding(("periodic",), "periodic sets both cron and crons", "move the line into crons")
    elif periodic.enabled and not periodic.lines:
        yield Finding(("periodic",), "periodic has no schedule", 'add one, such as crons = ["@daily"]')
    elif len(periodic.crons) > MAX_CRONS:
        cause = f"there are {len(periodic.crons)} crons, and the limit is {MAX_CRONS}"
        yield Finding(("periodic", "crons"), cause, "merge them with lists and ranges")
    try:
        zone_named(periodic.time_zone)
    except BadSchedule as error:
        yield Finding(("periodic", "time_zone"), *error.args)
    for index, line in enumerate(periodic.lines[:MAX_CRONS]):
        path: FieldPath = ("periodic", "crons", index) if periodic.crons else ("periodic", "cron")
        try:
            if next_match(line, zone_named("UTC"), -1) is None:
                yield Finding(
                    path, f"the cron line {quoted(line)} matches no date", "check its days and years"
                )
        except BadSchedule as error:
            cause, cure = error.args
            yield Finding(path, f"the cron line {quoted(line)} is wrong: {cause}", cure)


def _check_parameterized(parameterized: Parameterized) -> Findings:
    if both := sorted({*parameterized.meta_required} & {*parameterized.meta_optional}):
        cause = f"the meta key {quoted(both[0])} is both required and optional"
        yield Finding(("parameterized", "meta_optional"), cause, "keep it in one of the lists")
