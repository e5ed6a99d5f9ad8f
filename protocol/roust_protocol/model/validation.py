"""Whether a job can be accepted. The leader asks on every submission, so this is cheap and pure."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from msgspec import NODEFAULT, json

from roust_protocol.durations import format_duration
from roust_protocol.errors import Problem, SpecError, did_you_mean
from roust_protocol.model.declaration import Block, Field, declared_fields
from roust_protocol.model.drivers import DRIVER_SCHEMAS
from roust_protocol.model.job import MAX_COUNT, Group, Job, Migrate, Reschedule, Restart, Task, Update
from roust_protocol.model.progress import MAX_TASKS
from roust_protocol.model.signals import signal_named

MAX_GROUPS = 1000
MAX_NAME_BYTES = 128  # leaves room for the suffixes of a task's files
MAX_JOB_BYTES = 1_000_000
MAX_CONFIG_DEPTH = 16
MAX_PROBLEMS = 200  # finding more would only take time
MAX_EXEC_BYTES = 128 * 1024 - 1  # what Linux takes for one argument or one NAME=value
MIN_SELF_STOP = 5.0

FieldPath = tuple[str | int, ...]

_ANY_NUMBER = Field(minimum=-(2**53), maximum=2**53)
_UNUSABLE = re.compile("[\0\ud800-\udfff]")
_CONTROL = re.compile("[\1-\x1f\x7f-\x9f]")
_WORDS: dict[Any, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    tuple: "a list",
    dict: "a map",
    Any: "a string, number, boolean, list or map",
}
_PLAIN_DATA: dict[type, Any] = {
    **{kind: kind for kind in (str, bool, int, float, type(None))},
    list: tuple[Any, ...],
    tuple: tuple[Any, ...],
    dict: dict[str, Any],
}


class _Finding(NamedTuple):
    path: FieldPath
    cause: str
    cure: str = ""
    # The rules compute with a job's values, so they cannot be applied to a malformed one.
    level: Literal["warning", "error", "malformed"] = "error"


_Findings = Iterator[_Finding]


def check_job(job: Job) -> list[Problem]:
    """Returns the job's warnings, or raises SpecError with all its problems."""
    findings = list(_first_problems(_check_value(job, Job, Field(), ())))
    if all(finding.level != "malformed" for finding in findings):
        findings += _first_problems(_check_rules(job))
    errors = [finding for finding in findings if finding.level != "warning"] or list(_check_size(job))
    if errors:
        raise SpecError([_problem(job, error) for error in dict.fromkeys(errors)])
    return [_problem(job, warning) for warning in findings]


def _first_problems(findings: _Findings) -> _Findings:
    problems = 0
    for finding in findings:
        problems += finding.level != "warning"
        if problems > MAX_PROBLEMS:
            yield _Finding((), "there are more problems than these", "fix them and try again", "malformed")
            return
        yield finding


def quoted(text: object) -> str:
    """A user's word as a message shows it: short, on one line, and safe to encode."""
    shown = repr(text[:60])[1:-1] + "..." * (len(text) > 60) if isinstance(text, str) else "?"
    return f'"{shown}"'


def _problem(job: Job, finding: _Finding) -> Problem:
    where = f"job {quoted(job.id)}"
    match finding.path:
        case ("groups", int(group), _, *_):
            where += f", group {quoted(job.groups[group].name)}"
    match finding.path:
        case ("groups", int(group), "tasks", int(task), _, *_):
            where += f", task {quoted(job.groups[group].tasks[task].name)}"
    return Problem(where, finding.cause, finding.cure, finding.path)


def _subject(path: FieldPath) -> str:
    """The field as seen from its job, group or task: `resources.cpu`, `config.args[2]`."""
    while len(path) > 2 and path[0] in ("groups", "tasks"):
        path = path[2:]
    return "".join(f"[{s}]" if isinstance(s, int) else f".{quoted(s)[1:-1]}" for s in path)[1:]


# What the declarations say


@cache
def _shape(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind) or kind, get_args(kind)


def _check_value(value: Any, kind: Any, field: Field, path: FieldPath, depth: int = 0) -> _Findings:
    origin, args = _shape(kind)
    if origin is str and isinstance(value, str):
        if found := _UNUSABLE.search(value):
            cause = f"{_subject(path)} holds U+{ord(found[0]):04X}, which no process can be given"
            yield _Finding(path, cause, "remove that character")
    elif origin is Literal and isinstance(value, str):
        if value not in args:
            yield _not_among(args, value, path)
    elif origin in (int, float) and type(value) in (int, origin):
        if not field.minimum <= value <= field.maximum:  # NaN too
            yield _out_of_range(value, field, path)
    elif origin is tuple and isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _check_value(item, args[0], field, (*path, index), depth)
    elif origin is dict and isinstance(value, dict) and all(isinstance(key, str) for key in value):
        for key, item in value.items():
            yield from _check_value(key, str, field, path)
            yield from _check_value(item, args[1], field, (*path, key), depth)
    elif origin is UnionType:
        if value is not None:
            yield from _check_value(value, args[0], field, path)
    elif origin is Any and type(value) in _PLAIN_DATA:
        if depth < MAX_CONFIG_DEPTH:
            yield from _check_value(value, _PLAIN_DATA[type(value)], _ANY_NUMBER, path, depth + 1)
        else:
            cause = f"{_subject(path[:-depth])} is nested more than {MAX_CONFIG_DEPTH} deep"
            yield _Finding(path[:-depth], cause, "flatten it", "malformed")
    elif type(value) is not origin:
        wanted = "a string" if origin is Literal else _WORDS.get(origin) or f"a {origin.__name__}"
        yield _Finding(path, f"{_subject(path)} must be {wanted}", level="malformed")
    elif isinstance(value, Block):
        for declared in declared_fields(kind):
            item = getattr(value, declared.name)
            if item is not declared.default:
                yield from _check_value(item, declared.type, declared.field, (*path, declared.name))
                if declared.field.deprecated:
                    here = (*path, declared.name)
                    cause = f"{_subject(here)} is deprecated"
                    yield _Finding(here, cause, declared.field.deprecated, "warning")


def _not_among(choices: Collection[str], value: str, path: FieldPath) -> _Finding:
    cure = did_you_mean(value, choices) or "use " + " or ".join(map(quoted, choices))
    return _Finding(path, f"{_subject(path)} {quoted(value)} is not supported", cure)


def _out_of_range(value: float, field: Field, path: FieldPath) -> _Finding:
    if not abs(value) < 2**63:
        return _Finding(path, f"{_subject(path)} is too large, or not a number", level="malformed")
    show = format_duration if field.duration else str
    cure = f"raise it to {show(field.minimum)} or more"
    if value > field.maximum:
        cure = f"lower it to {show(field.maximum)} or less"
    return _Finding(path, f"{_subject(path)} is {show(value)}, which is out of range", cure)


def _check_size(job: Job) -> _Findings:
    if (size := len(json.encode(job))) > MAX_JOB_BYTES:
        cause = f"the job takes {size} bytes, and the limit is {MAX_JOB_BYTES}"
        yield _Finding((), cause, "move large values into files that the tasks read")


# What they cannot say


def _check_rules(job: Job) -> _Findings:
    yield from _check_name(job.id, "the job's id", ("id",))
    if " " in job.id:
        yield _Finding(("id",), "the job's id holds a space", 'write "-" or "_" in its place')
    if job.name:
        yield from _check_name(job.name, "the job's name", ("name",))
    if not job.datacenters or not all(job.datacenters):
        cure = 'name at least one, or write ["*"] for all'
        yield _Finding(("datacenters",), "datacenters is empty or holds an empty name", cure)
    if not job.node_pool:
        yield _Finding(("node_pool",), "node_pool is empty", 'name a pool, or write "default"')
    if len(job.groups) > 1 and (total := sum(group.count for group in job.groups)) > MAX_COUNT:
        cause = f"the groups' counts add up to {total}, and the limit is {MAX_COUNT}"
        yield _Finding((), cause, "lower them, or split the job")
    yield from _check_members(job.groups, "group", MAX_GROUPS, ("groups",))
    yield from _check_variable_names(job.meta, ("meta",))
    yield from _check_policies(job, job, ())
    for index, group in enumerate(job.groups):
        yield from _check_group(job, group, ("groups", index))


def _check_group(job: Job, group: Group, path: FieldPath) -> _Findings:
    yield from _check_members(group.tasks, "task", MAX_TASKS, (*path, "tasks"))
    yield from _check_variable_names(group.meta, (*path, "meta"))
    yield from _check_policies(job, group, path)
    if group.restart:
        yield from _check_restart(group.restart, (*path, "restart"))
        yield from _check_attempts_fit(group.restart, (*path, "restart"))
    if group.disconnect.lost_after and group.disconnect.stop_on_client_after:
        cause = "disconnect sets both lost_after and stop_on_client_after"
        yield _Finding((*path, "disconnect"), cause, "keep one of them")
    if 0 < group.disconnect.stop_on_client_after < MIN_SELF_STOP:
        cause = "stop_on_client_after is so short that it could pass between two heartbeats"
        cure = f"make it {format_duration(MIN_SELF_STOP)} or more"
        yield _Finding((*path, "disconnect", "stop_on_client_after"), cause, cure)
    for index, task in enumerate(group.tasks):
        yield from _check_task(group, task, (*path, "tasks", index))


def _check_task(group: Group, task: Task, path: FieldPath) -> _Findings:
    if task.name in (".", "..", "alloc") or "/" in task.name or "\\" in task.name:
        cause = f"{quoted(task.name)} cannot name the task's folder"
        yield _Finding((*path, "name"), cause, 'use no "/" or "\\", and none of ".", ".." and "alloc"')
    if task.driver in DRIVER_SCHEMAS:
        yield from _check_config(task, (*path, "config"))
    else:
        yield _not_among(DRIVER_SCHEMAS, task.driver, (*path, "driver"))
    for field, variables in (("env", task.env), ("meta", task.meta)):
        yield from _check_variable_names(variables, (*path, field))
    for key, value in task.env.items():
        yield from _check_exec_size(f"{key}={value}", (*path, "env", key))
    if task.restart:
        yield from _check_restart(task.restart, (*path, "restart"))
        for finding in _check_attempts_fit(task.restart, (*path, "restart")):
            yield finding._replace(level="warning")  # Nomad accepts it on a task, and real jobs do it
    try:
        signal_named(task.kill_signal)
    except ValueError as error:
        yield _Finding((*path, "kill_signal"), f"kill_signal: {error}")
    logs, disk = task.logs.max_files * task.logs.max_file_size, group.ephemeral_disk.size
    if logs >= disk and not task.logs.disabled:
        cause = f"the task's logs may take {logs} MB, which fills the group's ephemeral_disk of {disk} MB"
        cure = f"raise ephemeral_disk.size above {logs}, or lower logs.max_files or logs.max_file_size"
        yield _Finding((*path, "logs"), cause, cure)


def _check_members(members: Sequence[Group | Task], noun: str, limit: int, path: FieldPath) -> _Findings:
    if not members:
        yield _Finding(path, f"there is no {noun} to run", f"add a {noun} block")
    if len(members) > limit:
        yield _Finding(path, f"there are {len(members)} {noun}s, and the limit is {limit}", "split them up")
    seen = set()
    for index, member in enumerate(members):
        here = (*path, index, "name")
        yield from _check_name(member.name, f"the {noun}'s name", here)
        if member.name in seen:
            yield _Finding(here, f"two {noun}s are named {quoted(member.name)}", "rename one")
        seen.add(member.name)


def _check_name(name: str, subject: str, path: FieldPath) -> _Findings:
    if not name.strip():
        yield _Finding(path, f"{subject} is empty", "give it one")
    elif found := _CONTROL.search(name):
        yield _Finding(path, f"{subject} holds the control character U+{ord(found[0]):04X}", "remove it")
    elif _bytes_in(name) > MAX_NAME_BYTES:
        yield _Finding(path, f"{subject} is longer than {MAX_NAME_BYTES} bytes", "shorten it")


def _check_variable_names(variables: dict[str, str], path: FieldPath) -> _Findings:
    for key in variables:
        if not key or "=" in key:
            cause = f"the {path[-1]} key {quoted(key)} cannot name an environment variable"
            yield _Finding((*path, key), cause, 'use a key that is not empty and holds no "="')


def _check_config(task: Task, path: FieldPath) -> _Findings:
    schema = {declared.name: declared for declared in declared_fields(DRIVER_SCHEMAS[task.driver])}
    for key, value in task.config.items():
        if key in schema:
            yield from _check_value(value, schema[key].type, schema[key].field, (*path, key))
            yield from _check_exec_size(value, (*path, key))
        else:
            cause = f"{quoted(key)} is not supported in the config of {task.driver}"
            yield _Finding((*path, key), cause, did_you_mean(key, schema) or "it takes " + ", ".join(schema))
    for key, declared in schema.items():
        if declared.default is NODEFAULT and task.config.get(key, "") == "":
            yield _Finding((*path, key), f"config.{key} is missing or empty", f"{task.driver} needs it set")


def _check_exec_size(value: object, path: FieldPath) -> _Findings:
    if isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _check_exec_size(item, (*path, index))
    elif isinstance(value, str) and _bytes_in(value) > MAX_EXEC_BYTES:
        cause = f"{_subject(path)} is longer than the {MAX_EXEC_BYTES} bytes that Linux passes to a process"
        yield _Finding(path, cause, "move it into a file")


def _bytes_in(text: str) -> int:
    return len(text.encode(errors="replace"))


def _check_policies(job: Job, owner: Job | Group, path: FieldPath) -> _Findings:
    if owner.reschedule:
        yield from _check_reschedule(owner.reschedule, (*path, "reschedule"))
    if owner.update:
        yield from _check_pace(job, owner.update, (*path, "update"))
    if owner.migrate:
        yield from _check_pace(job, owner.migrate, (*path, "migrate"))


def _check_pace(job: Job, pace: Update | Migrate, path: FieldPath) -> _Findings:
    if job.type == "batch":
        yield _Finding(path, f"a batch job takes no {path[-1]} block", "remove it")
    elif pace.min_healthy_time >= pace.healthy_deadline:
        cause = (
            f"no alloc can be healthy for {format_duration(pace.min_healthy_time)} "
            f"before the {path[-1]} block's deadline of {format_duration(pace.healthy_deadline)}"
        )
        yield _Finding(path, cause, "lower min_healthy_time, or raise healthy_deadline")


def _check_restart(restart: Restart, path: FieldPath) -> _Findings:
    if restart.mode == "delay" and restart.attempts == 0:
        cure = 'raise attempts, or set mode = "fail"'
        yield _Finding(path, 'restart has mode "delay" but no attempts to make', cure)
    yield from _check_at_least(restart.interval, 5, (*path, "interval"))


def _check_reschedule(policy: Reschedule, path: FieldPath) -> _Findings:
    if not policy.unlimited and policy.attempts <= 0:
        return
    yield from _check_at_least(policy.delay, 5, (*path, "delay"))
    if policy.delay_function != "constant":
        yield from _check_at_least(policy.max_delay, policy.delay, (*path, "max_delay"))
    if not policy.unlimited:
        yield from _check_at_least(policy.interval, 15, (*path, "interval"))
        if policy.interval >= 15 and policy.delay_function != "fibonacci":  # which Nomad holds to less
            yield from _check_attempts_fit(policy, path)
    elif policy.attempts > 0:
        cause = f"reschedule has attempts = {policy.attempts} and is also unlimited"
        yield _Finding(path, cause, "set unlimited = false, or attempts = 0")


def _check_at_least(seconds: float, least: float, path: FieldPath) -> _Findings:
    if 0 <= seconds < least:  # a negative one is reported as out of range
        cause = f"{_subject(path)} is {format_duration(seconds)}, which is too short"
        yield _Finding(path, cause, f"raise it to {format_duration(least)} or more")


def _check_attempts_fit(policy: Restart | Reschedule, path: FieldPath) -> _Findings:
    if (needed := policy.attempts * policy.delay) > policy.interval:
        cause = (
            f"{policy.attempts} {path[-1]} attempts, {format_duration(policy.delay)} apart, "
            f"do not fit in an interval of {format_duration(policy.interval)}"
        )
        yield _Finding(
            path, cause, f"raise interval to {format_duration(needed)}, or lower attempts or delay"
        )
