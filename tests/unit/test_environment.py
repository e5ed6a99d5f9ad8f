from pathlib import Path

import pytest

from roust import Group, Job, Resources, RoustError, Task
from roust_agent.drivers import raw_exec
from roust_agent.environment import PATH, interpolate, task_environment
from roust_agent.folders import TaskFolders
from roust_protocol.model.inventory import Inventory
from roust_protocol.model.job import Amounts
from roust_protocol.model.node_variables import node_variables
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import Assignment

ALLOC = "01234567-89ab-cdef-0123-456789abcdef"
NODE = node_variables(
    "node-1", Fingerprint("id", Amounts(), "dc2", attributes={"cpu.arch": "arm64"}, meta={"rack": "r7"})
)


def environment(job_meta=None, group_meta=None, **fields):
    task = Task(name="nginx", driver="raw_exec", resources=Resources(cpu=250, memory=64), **fields)
    group = Group(name="front", tasks=(task,), meta=group_meta or {})
    job = Job(id="web", name="Web shop", groups=(group,), meta=job_meta or {})
    return task_environment(
        Assignment(ALLOC, 3, 0, job), task, TaskFolders(Path("/a"), "nginx"), NODE, Inventory()
    )


def test_a_task_is_told_who_and_where_it_is_and_nothing_else():
    assert environment() == {
        "PATH": PATH,
        "HOME": "/a/nginx",
        "TMPDIR": "/a/nginx/tmp",
        "NOMAD_ALLOC_DIR": "/a/alloc",
        "NOMAD_TASK_DIR": "/a/nginx/local",
        "NOMAD_SECRETS_DIR": "/a/nginx/secrets",
        "NOMAD_ALLOC_ID": ALLOC,
        "NOMAD_SHORT_ALLOC_ID": "01234567",
        "NOMAD_ALLOC_NAME": "web.front[3]",
        "NOMAD_ALLOC_INDEX": "3",
        "NOMAD_TASK_NAME": "nginx",
        "NOMAD_GROUP_NAME": "front",
        "NOMAD_JOB_ID": "web",
        "NOMAD_JOB_NAME": "Web shop",
        "NOMAD_NAMESPACE": "default",
        "NOMAD_REGION": "global",
        "NOMAD_DC": "dc2",
        "NOMAD_CPU_LIMIT": "250",
        "NOMAD_MEMORY_LIMIT": "64",
    }


def test_the_nearest_meta_wins_and_comes_in_both_cases():
    env = environment(
        {"a": "job", "b": "job", "my-key": "${meta.rack}"}, {"a": "x", "b": "group"}, meta={"a": "task"}
    )

    assert {key.removeprefix("NOMAD_META_"): env[key] for key in env if key.startswith("NOMAD_META_")} == {
        "a": "task",
        "b": "group",
        "my_key": "r7",
        "A": "task",
        "B": "group",
        "MY_KEY": "r7",
    }


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"X": "${node.unique.name}/${attr.cpu.arch}/${NOMAD_ALLOC_INDEX}"}, "node-1/arm64/3"),
        ({"X": "${LATER}", "LATER": "${NOMAD_DC}"}, "dc2"),
        ({"X": "${PATH}", "PATH": "/opt/bin:${PATH}"}, f"/opt/bin:{PATH}"),
        ({"X": "more ${X}"}, "more ${X}"),
        ({"X": "$${NOMAD_DC}"}, "${NOMAD_DC}"),
    ],
)
def test_a_tasks_variables_may_use_the_nodes_and_each_other(env, expected):
    assert environment(env=env)["X"] == expected


def test_a_task_can_extend_its_path():
    assert environment(env={"PATH": "/opt/bin:${PATH}"})["PATH"] == f"/opt/bin:{PATH}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${a}${ a }${env.a}", "111"),
        ("$${a}", "${a}"),
        ("${points-on}", "${a}"),
        ("$a $$ ${unknown} ${a:-default} ${a", "$a $$ ${unknown} ${a:-default} ${a"),
    ],
)
def test_interpolation_is_one_pass_and_leaves_a_shells_own_syntax_alone(text, expected):
    assert interpolate(text, {"a": "1", "points-on": "${a}"}, strict=True) == expected


def test_an_unknown_name_of_the_node_is_an_error_only_if_strict():
    assert interpolate("${meta.rakc}", NODE) == "${meta.rakc}"
    with pytest.raises(RoustError, match=r'no \$\{meta.rakc\}; did you mean "meta.rack"'):
        interpolate("${meta.rakc}", NODE, strict=True)


@pytest.mark.parametrize(
    ("config", "argv", "folder"),
    [
        ({"command": "ls", "args": ["-l"]}, ("ls", "-l"), "/task"),
        ({"command": "/bin/ls", "work_dir": "/srv"}, ("/bin/ls",), "/srv"),
        ({"command": "local/run", "work_dir": "local"}, ("/task/local/run",), "/task/local"),
    ],
)
def test_relative_paths_of_a_command_start_from_the_tasks_folder(config, argv, folder):
    assert raw_exec.command_line(config, str, Path("/task")) == (argv, Path(folder))


def test_values_that_refer_to_each_other_cannot_grow_without_bound():
    with pytest.raises(RoustError, match="more than 131071 characters"):
        environment(job_meta={"a": "x" * 1000, "b": "${NOMAD_META_a}" * 100, "c": "${NOMAD_META_b}" * 100})
