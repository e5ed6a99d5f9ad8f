"""Whether a job can be accepted. The leader asks on every submission, so this is cheap and pure."""

from msgspec import json

from roust_protocol.errors import Problem, SpecError, quoted
from roust_protocol.model.config_checks import check_configs
from roust_protocol.model.declared_checks import check_block
from roust_protocol.model.findings import Finding, Report
from roust_protocol.model.job import Job
from roust_protocol.model.rules import check_rules

MAX_JOB_BYTES = 1_000_000


def check_job(job: Job) -> list[Problem]:
    """Returns the job's warnings, or raises SpecError with all its problems."""
    report = examine_job(job)
    if report.errors:
        raise SpecError([_problem(job, error) for error in dict.fromkeys(report.errors)])
    return [_problem(job, warning) for warning in report.warnings]


def examine_job(job: Job) -> Report:
    with Report() as report:
        if (size := _stored_size(job)) > MAX_JOB_BYTES:
            cause = f"the job takes {size} bytes, and the limit is {MAX_JOB_BYTES}"
            report.add(Finding((), cause, "move large values into files that the tasks read"))
            return report
        check_block(Job, job, (), report)
        if all(finding.level != "malformed" for finding in report.errors):
            check_configs(job, report)
            for finding in check_rules(job):
                report.add(finding)
    return report


def _stored_size(job: Job) -> int:
    try:
        return len(json.encode(job))
    except (TypeError, ValueError, RecursionError):
        return 0  # the checks name what cannot be encoded


def _problem(job: Job, finding: Finding) -> Problem:
    where = f"job {quoted(job.id)}"
    match finding.path:
        case ("groups", int(group), _, *_):
            where += f", group {quoted(job.groups[group].name)}"
    match finding.path:
        case ("groups", int(group), "tasks", int(task), _, *_):
            where += f", task {quoted(job.groups[group].tasks[task].name)}"
    return Problem(where, finding.cause, finding.cure, finding.path)
