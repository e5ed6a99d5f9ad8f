"""The rules of a job that no single declaration can state."""

import re
from collections.abc import Iterable, Sequence

from roust_protocol.durations import format_duration
from roust_protocol.errors import quoted
from roust_protocol.model.findings import FieldPath, Finding, Findings, subject_of
from roust_protocol.model.job import MAX_COUNT, Group, Job, Migrate, Reschedule, Restart, Task, Update
from roust_protocol.model.launch_rules import check_launching
from roust_protocol.model.placement_rules import check_placement
from roust_protocol.model.progress import MAX_TASKS
from roust_protocol.model.resource_rules import check_resources
from roust_protocol.model.rights import NAMESPACE
from roust_protocol.model.signals import signal_named

MAX_GROUPS = 1000
MAX_NAME_BYTES = 128  # leaves room for the suffixes of a task's files
MAX_CHILD_ID_BYTES = 256
MAX_EXEC_BYTES = 128 * 1024 - 1  # what Linux takes for one argument or one NAME=value
MIN_SELF_STOP = 5.0

_CONTROL = re.compile("[\1-\x1f\x7f-\x9f]")


def check_rules(job: Job) -> Findings:
    longest = MAX_CHILD_ID_BYTES if job.parent else MAX_NAME_BYTES
    yield from _check_name(job.id, "the job's id", ("id",), longest)
    if " " in job.id:
        yield Finding(("id",), "the job's id holds a space", 'write "-" or "_" in its place')
    if job.name:
        yield from _check_name(job.name, "the job's name", ("name",))
    if not NAMESPACE.fullmatch(job.namespace):
        cure = 'use up to 128 letters, digits and "-"'
        yield Finding(("namespace",), f"{quoted(job.namespace)} cannot name a namespace", cure)
    if not job.datacenters or not all(job.datacenters):
        cure = 'name at least one, or write ["*"] for all'
        yield Finding(("datacenters",), "datacenters is empty or holds an empty name", cure)
    if not job.node_pool:
        yield Finding(("node_pool",), "node_pool is empty", 'name a pool, or write "default"')
    if len(job.groups) > 1 and (total := sum(group.count for group in job.groups)) > MAX_COUNT:
        cause = f"the groups' counts add up to {total}, and the limit is {MAX_COUNT}"
        yield Finding((), cause, "lower them, or split the job")
    yield from _check_members(job.groups, "group", MAX_GROUPS, ("groups",))
    yield from _check_variable_names(job.meta, ("meta",))
    yield from _check_policies(job, job, ())
    yield from check_placement(job)
    yield from check_launching(job)
    for index, other in enumerate(job.after):
        yield from _check_name(other, "an id in after", ("after", index), MAX_CHILD_ID_BYTES)
    for field in ("meta_required", "meta_optional") if job.parameterized else ():
        yield from _check_variable_names(getattr(job.parameterized, field), ("parameterized", field))
    for index, group in enumerate(job.groups):
        yield from _check_group(job, group, ("groups", index))


def _check_group(job: Job, group: Group, path: FieldPath) -> Findings:
    yield from _check_members(group.tasks, "task", MAX_TASKS, (*path, "tasks"))
    yield from _check_variable_names(group.meta, (*path, "meta"))
    yield from _check_policies(job, group, path)
    yield from check_resources(group, path)
    if group.restart:
        yield from _check_restart(group.restart, (*path, "restart"))
        yield from _check_attempts_fit(group.restart, (*path, "restart"))
    if group.disconnect.lost_after and group.disconnect.stop_on_client_after:
        cause = "disconnect sets both lost_after and stop_on_client_after"
        yield Finding((*path, "disconnect"), cause, "keep one of them")
    if 0 < group.disconnect.stop_on_client_after < MIN_SELF_STOP:
        cause = "stop_on_client_after is so short that it could pass between two heartbeats"
        cure = f"make it {format_duration(MIN_SELF_STOP)} or more"
        yield Finding((*path, "disconnect", "stop_on_client_after"), cause, cure)
    for index, task in enumerate(group.tasks):
        yield from _check_task(group, task, (*path, "tasks", index))
        if job.per_node:
            yield from _check_per_node(job, task, (*path, "tasks", index))


def _check_task(group: Group, task: Task, path: FieldPath) -> Findings:
    if task.name in (".", "..", "alloc") or "/" in task.name or "\\" in task.name:
        cause = f"{quoted(task.name)} cannot name the task's folder"
        yield Finding((*path, "name"), cause, 'use no "/" or "\\", and none of ".", ".." and "alloc"')
    for field, variables in (("env", task.env), ("meta", task.meta)):
        yield from _check_variable_names(variables, (*path, field))
    for key, value in task.env.items():
        yield from check_exec_size(f"{key}={value}", (*path, "env", key))
    if task.restart:
        yield from _check_restart(task.restart, (*path, "restart"))
        for finding in _check_attempts_fit(task.restart, (*path, "restart")):
            yield finding._replace(level="warning")  # Nomad accepts it on a task, and real jobs do it
    try:
        signal_named(task.kill_signal)
    except ValueError as error:
        yield Finding((*path, "kill_signal"), f"kill_signal: {error}")
    logs, disk = task.logs.max_files * task.logs.max_file_size, group.ephemeral_disk.size
    if logs >= disk and not task.logs.disabled:
        cause = f"the task's logs may take {logs} MB, which fills the group's ephemeral_disk of {disk} MB"
        cure = f"raise ephemeral_disk.size above {logs}, or lower logs.max_files or logs.max_file_size"
        yield Finding((*path, "logs"), cause, cure)


def _check_members(members: Sequence[Group | Task], noun: str, limit: int, path: FieldPath) -> Findings:
    if not members:
        yield Finding(path, f"there is no {noun} to run", f"add a {noun} block")
    if len(members) > limit:
        yield Finding(path, f"there are {len(members)} {noun}s, and the limit is {limit}", "split them up")
    seen = set()
    for index, member in enumerate(members):
        here = (*path, index, "name")
        yield from _check_name(member.name, f"the {noun}'s name", here)
        if member.name in seen:
            yield Finding(here, f"two {noun}s are named {quoted(member.name)}", "rename one")
        seen.add(member.name)


def _check_name(name: str, subject: str, path: FieldPath, longest: int = MAX_NAME_BYTES) -> Findings:
    if not name.strip():
        yield Finding(path, f"{subject} is empty", "give it one")
    elif found := _CONTROL.search(name):
        yield Finding(path, f"{subject} holds the control character U+{ord(found[0]):04X}", "remove it")
    elif _bytes_in(name) > longest:
        yield Finding(path, f"{subject} is longer than {longest} bytes", "shorten it")


def _check_variable_names(variables: Iterable[str], path: FieldPath) -> Findings:
    for key in variables:
        if not key or "=" in key:
            cause = f"the {path[-1]} key {quoted(key)} cannot name an environment variable"
            yield Finding((*path, key), cause, 'use a key that is not empty and holds no "="')


def check_exec_size(value: object, path: FieldPath) -> Findings:
    if isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from check_exec_size(item, (*path, index))
    elif isinstance(value, str) and _bytes_in(value) > MAX_EXEC_BYTES:
        cause = f"{subject_of(path)} is longer than the {MAX_EXEC_BYTES} bytes that Linux passes to a process"
        yield Finding(path, cause, "move it into a file")


def _bytes_in(text: str) -> int:
    return len(text.encode(errors="replace"))


def _check_per_node(job: Job, owner: Job | Group | Task, path: FieldPath) -> Findings:
    """No node is chosen over another."""
    cause = f"a {job.type} job runs one alloc of a group on every node that suits it"
    if isinstance(owner, Group) and owner.count > 1:
        yield Finding((*path, "count"), f"{cause}, and count is {owner.count}", "set it to 1, or 0 for none")
    for field, noun in (("affinities", "affinity"), ("spreads", "spread")):
        if getattr(owner, field, ()):
            yield Finding((*path, field, 0), f"{cause}, so it takes no {noun}", "use a constraint")
    for index, constraint in enumerate(owner.constraints):
        if constraint.operator == "distinct_property":
            cure = "use a service or batch job with a count"
            yield Finding((*path, "constraints", index), f"{cause}, so it takes no distinct_property", cure)


def _check_policies(job: Job, owner: Job | Group, path: FieldPath) -> Findings:
    if job.per_node:
        yield from _check_per_node(job, owner, path)
    if owner.reschedule:
        yield from _check_reschedule(owner.reschedule, (*path, "reschedule"))
    if owner.update:
        yield from _check_pace(job, owner.update, (*path, "update"))
    if owner.migrate:
        yield from _check_pace(job, owner.migrate, (*path, "migrate"))


def _check_pace(job: Job, pace: Update | Migrate, path: FieldPath) -> Findings:
    if job.is_batch or (job.per_node and isinstance(pace, Migrate)):
        yield Finding(path, f"a {job.type} job takes no {path[-1]} block", "remove it")
    elif pace.min_healthy_time >= pace.healthy_deadline:
        cause = (
            f"no alloc can be healthy for {format_duration(pace.min_healthy_time)} "
            f"before the {path[-1]} block's deadline of {format_duration(pace.healthy_deadline)}"
        )
        yield Finding(path, cause, "lower min_healthy_time, or raise healthy_deadline")


def _check_restart(restart: Restart, path: FieldPath) -> Findings:
    if restart.mode == "delay" and restart.attempts == 0:
        cure = 'raise attempts, or set mode = "fail"'
        yield Finding(path, 'restart has mode "delay" but no attempts to make', cure)
    yield from _check_at_least(restart.interval, 5, (*path, "interval"))


def _check_reschedule(policy: Reschedule, path: FieldPath) -> Findings:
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
        yield Finding(path, cause, "set unlimited = false, or attempts = 0")


def _check_at_least(seconds: float, least: float, path: FieldPath) -> Findings:
    if 0 <= seconds < least:  # a negative one is reported as out of range
        cause = f"{subject_of(path)} is {format_duration(seconds)}, which is too short"
        yield Finding(path, cause, f"raise it to {format_duration(least)} or more")


def _check_attempts_fit(policy: Restart | Reschedule, path: FieldPath) -> Findings:
    if (needed := policy.attempts * policy.delay) > policy.interval:
        cause = (
            f"{policy.attempts} {path[-1]} attempts, {format_duration(policy.delay)} apart, "
            f"do not fit in an interval of {format_duration(policy.interval)}"
        )
        yield Finding(path, cause, f"raise interval to {format_duration(needed)}, or lower attempts or delay")
