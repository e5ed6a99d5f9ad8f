"""Checking each task's `config` against the schema of its driver."""

from functools import cache

from msgspec import NODEFAULT

from roust_protocol.errors import did_you_mean, quoted
from roust_protocol.model.declaration import declared_fields
from roust_protocol.model.declared_checks import Check, field_check, not_among
from roust_protocol.model.drivers import DRIVER_SCHEMAS, LATER_DRIVERS
from roust_protocol.model.findings import FieldPath, Finding, Report
from roust_protocol.model.job import Job, Task
from roust_protocol.model.rules import check_exec_size


def check_configs(job: Job, report: Report) -> None:
    for group_index, group in enumerate(job.groups):
        for index, task in enumerate(group.tasks):
            path = ("groups", group_index, "tasks", index)
            if task.driver in DRIVER_SCHEMAS:
                _check_config(task, (*path, "config"), report)
            elif task.driver in LATER_DRIVERS:
                cause = f"driver {quoted(task.driver)} is not supported yet"
                report.add(Finding((*path, "driver"), cause, 'start the program with "raw_exec"'))
            elif task.driver:  # a missing one has been reported
                report.add(not_among(DRIVER_SCHEMAS, task.driver, (*path, "driver")))


def _check_config(task: Task, path: FieldPath, report: Report) -> None:
    checks, offered, required = _schema(task.driver)
    for key, value in task.config.items():
        here = (*path, key)
        if key not in checks:
            cause = f"{quoted(key)} is not supported in the config of {task.driver}"
            report.add(Finding(here, cause, did_you_mean(key, checks) or "it takes " + ", ".join(offered)))
        elif value != "" or key not in required:
            checks[key](value, here, report)
            for finding in check_exec_size(value, here):
                report.add(finding)
    for key in required:
        # A key that is misspelt is not missing as well.
        if task.config.get(key, "") == "" and not did_you_mean(key, task.config.keys() - checks.keys()):
            cause = f"config.{key} is missing or empty"
            report.add(Finding((*path, key), cause, f"{task.driver} needs it set"))


@cache
def _schema(driver: str) -> tuple[dict[str, Check], list[str], list[str]]:
    fields = declared_fields(DRIVER_SCHEMAS[driver])
    return (
        {declared.name: field_check(declared, "config") for declared in fields},
        [declared.name for declared in fields if declared.is_supported],
        [declared.name for declared in fields if declared.default is NODEFAULT],
    )
