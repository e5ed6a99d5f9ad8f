"""From the blocks of a job file to the model."""

import pytest
from msgspec import json, structs

from roust_protocol.errors import SpecError
from roust_protocol.hcl import load_job, output_job, parse_job, read_job
from roust_protocol.model.job import DEFAULT_RESCHEDULE, Job, Reschedule, Restart, Update
from roust_protocol.model.records import JobSource
from tests.unit.jobs.sources import SOLO_TASK, read, refusals, source


def test_values_are_converted_to_what_the_model_declares():
    task = 'kill_timeout = "1m30s"\nenv = { "a.b" = 1, ON = true }'
    job = read(source(job="priority = null", group='count = "3"', task=task, config="args = [1, 2.5]"))
    [group] = job.groups
    assert (job.priority, group.count, group.tasks[0].kill_timeout) == (50, 3, 90)
    assert group.tasks[0].env == {"a.b": "1", "ON": "true"}
    assert group.tasks[0].config == {"command": "true", "args": ["1", "2.5"]}
    assert json.decode(json.encode(job), type=Job) == job


def test_an_id_inside_the_job_leaves_the_label_as_its_name():
    assert structs.astuple(read(source(job='id = "x"')))[:2] == ("x", "web")
    assert structs.astuple(read(source(job='name = "x"')))[:2] == ("web", "x")


def test_a_task_outside_a_group_gets_one_of_its_own():
    job = read(source(job=SOLO_TASK))
    assert [(group.name, group.tasks[0].name) for group in job.groups] == [("solo", "solo"), ("g", "t")]


def test_a_partial_restart_is_laid_over_the_groups_and_then_the_job_types():
    text = source(job='type = "batch"', task='restart { delay = "1s" }')
    [group] = read(text.replace("\n  }\n}", '\nrestart { mode = "delay" }\n}\n}')).groups
    assert group.restart == Restart(attempts=3, interval=86400, mode="delay")
    assert group.tasks[0].restart == Restart(attempts=3, interval=86400, mode="delay", delay=1)


def test_a_groups_partial_policy_is_laid_over_the_jobs():
    job = 'update { max_parallel = 3 }\nreschedule { delay = "7s" }\nmigrate { max_parallel = 2 }'
    [group] = read(source(job=job, group='update { stagger = "1s" }\nreschedule { max_delay = "2h" }')).groups
    assert group.update == Update(max_parallel=3, stagger=1)
    assert group.reschedule == Reschedule(delay=7, max_delay=7200)
    assert (group.migrate, group.restart) == (None, None)


def test_one_groups_policy_does_not_reach_the_next():
    first = f'group "first" {{\nmigrate {{ max_parallel = 5 }}\n{SOLO_TASK}\n}}'
    job = read(source(job=first, group="migrate {}"))
    assert [job.migrate_of(group).max_parallel for group in job.groups] == [5, 1]


def test_reschedule_attempts_need_unlimited_off_on_a_service_only():
    [refusal] = refusals(source(group="reschedule { attempts = 3 }"))
    assert "set unlimited = false" in refusal
    [group] = read(source(job='type = "batch"', group="reschedule { attempts = 3 }")).groups
    assert group.reschedule == structs.replace(DEFAULT_RESCHEDULE["batch"], attempts=3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (source(task="resources {\ncpu = 200\ncores = 1\n}"), ":10: resources sets both cpu and cores"),
        (source(job="update { canary = 1 }"), ':3: "canary" in update is not supported'),
        (source(group='network { mode = "bridge" }'), ':5: mode "bridge" is not supported'),
        (source(task='template { destination = "x" }'), ':8: "template" in task is not supported'),
        (source(config="oom_score_adj = 1"), ':11: "oom_score_adj" in config is not supported'),
        (source(config='image = "x"').replace("raw_exec", "docker"), ':7: driver "docker" is not supported'),
        (source(job="multiregion {}"), ':3: "multiregion" in job is not supported;'),
        (source(job='vault { role = "r" }\n' + SOLO_TASK), ':3: "vault" in task is not supported;'),
        (source(task='identity { name = "other" }'), ':8: "identity" in task is not supported;'),
        (source(group="exclusive = true"), ':5: "exclusive" in group is not supported yet;'),
        (source(group="count = 1e30"), ":5: count: this is too large"),
        (source(group="count = 1000000000"), ":5: count is 1000000000, which is out of range"),
        (source(task="templat {}"), ':8: task has nothing named "templat"; did you mean "template"?'),
        (source(config="args = []\nargs {}"), ':12: "args" is also set on line 11'),
        (source(group="cuont = 2"), ':5: group has nothing named "cuont"; did you mean "count"?'),
        (source(config="arg = []"), ':11: "arg" is not supported in the config of raw_exec; did you mean'),
        (source(group="count = 1.5"), ":5: count: expected a whole number"),
        (source(group="count = -1"), ":5: count is -1"),
        (source(group="count {}"), ':5: "count" is not a block'),
        (source(task="resources = {}"), ':8: "resources" is a block'),
        (source(task='logs "x" {}'), ":8: logs takes no label"),
        (source(task="env = {}\nenv {}"), ':9: "env" is also set on line 8'),
        (source(task='kill_timeout = "1d"'), ':8: kill_timeout: "1d" is not a duration'),
        (source(config="args = var.nope"), ':11: "var.nope" is not declared'),
        (source().replace('command = "true"', ""), ":9: config.command is missing"),
        (source().replace('driver = "raw_exec"', ""), ":6: task has no driver"),
        (source().replace('group "g"', "group"), ":4: group takes one label"),
    ],
)
def test_what_roust_cannot_honour_is_refused_by_name_and_line(text, expected):
    [refusal] = refusals(text)
    assert refusal.startswith("web.nomad" + expected)


def test_problems_from_every_stage_come_together_in_the_files_order():
    text = source(top='variable "v" {}', job="priority = 101", group=r'meta { a = "\q" }', task="user = 1")
    assert [refusal.split(":")[1] for refusal in refusals(text)] == ["1", "3", "5", "8"]


def test_warnings_have_their_lines():
    text = source(task="resources { iops = 5 }\nkill_timeout = 30")
    assert sorted(map(str, read_job(text, filename="f").warnings)) == [
        "f:8: resources.iops is deprecated; it has no effect; remove it",
        'f:9: kill_timeout has no unit, so it is 30 nanoseconds; for seconds, write "30s"',
    ]


def test_a_misspelt_required_field_is_one_problem_and_not_two():
    with pytest.raises(SpecError) as refusal:
        read_job(source().replace("command", "comand"), filename="job.hcl")
    assert [problem.cure for problem in refusal.value.problems] == ['did you mean "command"?']


def test_all_that_roust_lacks_comes_at_once_each_with_its_line_and_an_alternative():
    service = "service {\nconnect {}\n}"
    templates = 'template { destination = "a" }\ntemplate { destination = var.nope }'
    text = source(job="all_at_once = true", group=service, task=templates + "\nvault {}")
    with pytest.raises(SpecError) as caught:
        read(text.replace("raw_exec", "java"))
    lacking = [problem for problem in caught.value.problems if "not supported" in problem.cause]
    assert [(problem.where.split(":")[1], problem.cause) for problem in lacking] == [
        ("3", '"all_at_once" in job is not supported'),
        ("5", '"service" in group is not supported yet'),
        ("6", '"connect" in service is not supported'),
        ("9", 'driver "java" is not supported'),
        ("10", '"template" in task is not supported yet'),
        ("11", '"template" in task is not supported yet'),
        ("12", '"vault" in task is not supported'),
    ]
    assert all(problem.cure for problem in lacking)


def test_a_field_that_roust_lacks_is_accepted_where_its_value_changes_nothing():
    job = 'all_at_once = false\nupdate {\ncanary = 0\nauto_revert = false\nprogress_deadline = "10m"\n}'
    group = 'shutdown_delay = "0s"\nephemeral_disk { sticky = false }'
    assert read(source(job=job, group=group, task='leader = false\nuser = ""')) == read(source())
    assert read(source(group="exclusive = false")).groups[0].exclusive is False


def test_rousts_own_fields_are_printed_only_when_set():
    group = 'exclusive = true\navailability { min = 2 }\nhandshake "stop" { timeout = "1s" }'
    text = source(job='after = ["db"]', group=group, task='reload { signal = "SIGUSR1" }')
    for canonicalize in (False, True):
        job, plain = (parse_job(each, canonicalize=canonicalize) for each in (text, source()))
        [group], [plain_group] = job["TaskGroups"], plain["TaskGroups"]
        assert {key: job[key] for key in job.keys() - plain.keys()} == {"After": ["db"]}
        assert {key: group[key] for key in group.keys() - plain_group.keys()} == {
            "Exclusive": True,
            "Availability": {"Min": "2", "Surge": None},
            "Handshakes": [{"Step": "stop", "Timeout": 10**9}],
        }
        assert group["Tasks"][0]["Reload"] == {"Signal": "SIGUSR1"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (source(group="service {\nconnect {}\n}"), 'f:6: "connect" in service is not supported'),
        (source(group='volume "v" {}\nvolume "v" {}'), "f:6: another volume has this name"),
        (source(job="vault {}\nvault {}"), 'f:4: "vault" is also set on line 3'),
        (source(group="count = []"), "f:5: count: expected a number"),
    ],
)
def test_what_cannot_be_printed_is_refused_by_output(text, words):
    with pytest.raises(SpecError, match=words):
        output_job(text, filename="f")


def test_a_job_that_is_not_valid_can_still_be_canonicalized():
    job = parse_job('job "j" {\ntype = "nope"\ntask "t" {}\n}', canonicalize=True)
    assert (job["Type"], job["TaskGroups"][0]["Tasks"][0]["Resources"]["CPU"]) == ("nope", 100)


def test_parsing_takes_the_text_of_a_variable_file_and_reads_no_files(tmp_path):
    text = source(top='variable "p" {}', job="priority = var.p")
    assert parse_job(text, variables="p = 7")["Priority"] == 7
    (tmp_path / "secret").write_text("hidden")
    text = source(job=f'name = file("{tmp_path}/secret")')
    assert output_job(text, filename="f", folder=tmp_path)["Job"]["Name"] == "hidden"
    with pytest.raises(SpecError, match=r"input\.hcl:3"):
        parse_job(text)


def test_the_source_is_kept_with_its_variables(tmp_path):
    text = source(top="variables {\na = 1\nb = 1\n}", job="priority = var.a + var.b")
    (tmp_path / "web.nomad").write_text(text)
    (tmp_path / "vars.hcl").write_text("b = 20\n")
    file = load_job(tmp_path / "web.nomad", variables={"a": "3"}, variable_files=[tmp_path / "vars.hcl"])
    assert (file.job.priority, file.source) == (23, JobSource(text, "hcl2", {"a": "3"}, "b = 20\n"))


def test_a_block_that_is_copied_into_many_tasks_meets_a_limit():
    tasks = "\n".join(f'task "t{number}" {{}}' for number in range(200))
    [refusal] = refusals(f'job "j" {{\nvault {{ role = "{"x" * 100_000}" }}\n{tasks}\n}}')
    assert "the job comes to more than 16000000 characters" in refusal


def test_a_flood_of_unknown_names_is_cut_short():
    found = refusals(source(group="\n".join(f"name{number} = 1" for number in range(1000))))
    assert len(found) < 210 and "there are more problems than these" in found[-1]
