import math

import pytest
from msgspec import json

from roust_protocol.errors import SpecError
from roust_protocol.model.job import (
    DEFAULT_RESCHEDULE,
    DEFAULT_RESTART,
    Disconnect,
    Group,
    Job,
    Logs,
    Migrate,
    Reschedule,
    Resources,
    Restart,
    Task,
    Update,
)
from roust_protocol.model.validation import check_job


def task(**fields):
    return Task(**{"name": "t", "driver": "raw_exec", "config": {"command": "true"}} | fields)


def group(**fields):
    return Group(**{"name": "g", "tasks": (task(),)} | fields)


def job(**fields):
    return Job(**{"id": "web", "groups": (group(),)} | fields)


def with_group(**fields):
    return job(groups=(group(**fields),))


def with_task(**fields):
    return with_group(tasks=(task(**fields),))


def with_config(**config):
    return with_task(config={"command": "true"} | config)


def problems_of(spec):
    with pytest.raises(SpecError) as caught:
        check_job(spec)
    return caught.value.problems


@pytest.mark.parametrize(
    "spec",
    [
        job(),
        json.decode(json.encode(with_config(args=["a"])), type=Job),
        job(id="café/nightly", groups=(group(name="größe 1", tasks=(task(name="tâche"),)),)),
        with_group(count=0),
        with_group(restart=DEFAULT_RESTART["batch"], reschedule=DEFAULT_RESCHEDULE["batch"]),
        with_group(restart=Restart(), reschedule=Reschedule(), update=Update(), migrate=Migrate()),
        with_group(reschedule=Reschedule(unlimited=False, delay=0)),
        with_group(reschedule=Reschedule(delay_function="constant", max_delay=0)),
        with_group(restart=Restart(attempts=4, interval=60)),
        with_task(kill_signal="hup", kill_timeout=30, logs=Logs(max_files=99, disabled=True)),
    ],
)
def test_a_sound_job_passes_without_warnings(spec):
    assert check_job(spec) == []


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (job(groups=()), "no group"),
        (with_group(tasks=()), "no task"),
        (job(groups=(group(), group())), 'two groups are named "g"'),
        (with_group(tasks=(task(), task())), 'two tasks are named "t"'),
        (job(id=""), "id is empty"),
        (job(id="my job"), "holds a space"),
        (job(id="a\nb"), "U+000A"),
        (with_group(name="a\0"), "U+0000"),
        (with_task(name="é" * 65), "longer than 128 bytes"),
        *[(with_task(name=name), "task's folder") for name in (".", "..", "alloc", "a/b", "a\\b")],
        (job(priority=101), "lower it to 100"),
        (with_group(count=-1), "raise it to 0"),
        (with_task(resources=Resources(memory=1)), "resources.memory is 1"),
        *[(with_task(kill_timeout=n), "not a number") for n in (math.nan, math.inf, -math.inf, 10**5000)],
        (job(type="sistem"), 'type "sistem" is not supported; did you mean "system"?'),
        (job(type="bacth"), 'did you mean "batch"?'),
        (job(datacenters=()), "datacenters is empty"),
        (job(node_pool=""), "node_pool is empty"),
        (with_task(driver="docker"), 'driver "docker" is not supported'),
        (with_task(driver="rawexec"), 'did you mean "raw_exec"?'),
        (with_task(config={}), "config.command is missing"),
        (with_config(command=""), "config.command is missing or empty"),
        (with_config(arg=["a"]), 'did you mean "args"?'),
        (with_config(args="a b"), "config.args must be a list"),
        (with_config(args=["a", 1]), "config.args[1] must be a string"),
        (with_config(args=["a\0"]), "config.args[0] holds U+0000"),
        (with_config(args=["x" * 131072]), "that Linux passes"),
        (with_task(env={"A": "x" * 131070}), "that Linux passes"),
        (with_task(env={"A=B": "c"}), "cannot name an environment variable"),
        (with_task(env={"A": "\udc80"}), "U+DC80"),
        (with_task(kill_signal="SIGTREM"), 'did you mean "SIGTERM"?'),
        (with_task(logs=Logs(max_files=30)), "raise ephemeral_disk.size above 300"),
        (with_group(restart=Restart(attempts=10, interval=60)), "raise interval to 2m30s"),
        (with_group(restart=Restart(attempts=0, mode="delay")), "no attempts"),
        (with_task(restart=Restart(attempts=0, interval=1)), "raise it to 5s"),
        (job(reschedule=Reschedule(attempts=3, interval=3600)), "set unlimited = false"),
        (job(reschedule=Reschedule(delay=4)), "reschedule.delay is 4s"),
        (job(reschedule=Reschedule(max_delay=10)), "raise it to 30s"),
        (job(reschedule=Reschedule(unlimited=False, attempts=1)), "raise it to 15s"),
        (job(reschedule=Reschedule(unlimited=False, attempts=3, interval=60)), "do not fit"),
        (with_group(update=Update(min_healthy_time=300)), "raise healthy_deadline"),
        (job(type="batch", update=Update()), "batch job takes no update"),
        (job(type="batch", groups=(group(migrate=Migrate()),)), "batch job takes no migrate"),
        (with_group(disconnect=Disconnect(lost_after=1, stop_on_client_after=10)), "keep one"),
        (with_group(disconnect=Disconnect(stop_on_client_after=1)), "5s or more"),
        (job(groups=(group(count=30_000), group(name="h", count=30_000))), "add up to 60000"),
        (job(groups=tuple(group(name=f"g{n}") for n in range(1001))), "limit is 1000"),
        (with_group(tasks=tuple(task(name=f"t{n}") for n in range(101))), "limit is 100"),
        (job(meta={"a": "x" * 1_000_000}), "limit is 1000000"),
    ],
)
def test_a_fault_is_refused_once_and_by_name(spec, words):
    [problem] = problems_of(spec)
    assert words in str(problem)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (job(id=7), "id must be a string"),
        (job(groups=[task()]), "must be a Group"),
        (with_group(count="3"), "count must be a whole number"),
        (with_group(count=True), "count must be a whole number"),
        (with_task(env={"PORT": 80}), "env.PORT must be a string"),
        (with_task(resources=None), "must be a Resources"),
        (with_config(args=[object()]), "config.args[0] must be"),
    ],
)
def test_a_job_built_in_python_with_a_wrong_type_is_refused(spec, words):
    assert words in str(problems_of(spec)[0])


def test_a_config_that_contains_itself_is_refused():
    args = []
    args.append(args)
    assert "nested more than 16 deep" in str(problems_of(with_config(args=args))[0])


def test_all_problems_come_at_once_each_with_its_place():
    spec = job(priority=0, groups=(group(count=-1, tasks=(task(kill_signal="nope"),)),))
    assert [(problem.where, problem.path) for problem in problems_of(spec)] == [
        ('job "web"', ("priority",)),
        ('job "web", group "g"', ("groups", 0, "count")),
        ('job "web", group "g", task "t"', ("groups", 0, "tasks", 0, "kill_signal")),
    ]


def test_iops_warns_that_it_has_no_effect():
    [warning] = check_job(with_task(resources=Resources(iops=10)))
    assert "resources.iops is deprecated; it has no effect" in str(warning)


def test_restart_attempts_that_outlast_their_interval_only_warn_on_a_task():
    [warning] = check_job(with_task(restart=Restart(interval=10)))
    assert "do not fit" in warning.cause
