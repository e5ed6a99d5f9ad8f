"""Whether a job can be accepted. The leader asks on every submission, so this is cheap and pure."""

from msgspec import json

from roust_protocol.errors import Problem, SpecError, quoted
from roust_protocol.model.declaration import Field
from roust_protocol.model.declared_checks import check_value
from roust_protocol.model.findings import Finding, Findings
from roust_protocol.model.job import Job
from roust_protocol.model.rules import check_rules

MAX_JOB_BYTES = 1_000_000
MAX_PROBLEMS = 200  # finding more would only take time


def check_job(job: Job) -> list[Problem]:
    """Returns the job's warnings, or raises SpecError with all its problems."""
    findings = list(_first_problems(check_value(job, Job, Field(), ())))
    if all(finding.level != "malformed" for finding in findings):
        findings += _first_problems(check_rules(job))
    errors = [finding for finding in findings if finding.level != "warning"] or list(_check_size(job))
    if errors:
        raise SpecError([_problem(job, error) for error in dict.fromkeys(errors)])
    return [_problem(job, warning) for warning in findings]


def _first_problems(findings: Findings) -> Findings:
    problems = 0
    for finding in findings:
        problems += finding.level != "warning"
        if problems > MAX_PROBLEMS:
            yield Finding((), "there are more problems than these", "fix them and try again", "malformed")
            return
        yield finding


def _check_size(job: Job) -> Findings:
    if (size := len(json.encode(job))) > MAX_JOB_BYTES:
        cause = f"the job takes {size} bytes, and the limit is {MAX_JOB_BYTES}"
        yield Finding((), cause, "move large values into files that the tasks read")


def _problem(job: Job, finding: Finding) -> Problem:
    where = f"job {quoted(job.id)}"
    match finding.path:
        case ("groups", int(group), _, *_):
            where += f", group {quoted(job.groups[group].name)}"
    match finding.path:
        case ("groups", int(group), "tasks", int(task), _, *_):
            where += f", task {quoted(job.groups[group].tasks[task].name)}"
    return Problem(where, finding.cause, finding.cure, finding.path)
