"""Nomad's job JSON as clients send it and as people save it."""

import copy
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from roust_protocol.errors import SpecError
from roust_protocol.hcl import load_job, output_job, parse_job, read_job
from roust_protocol.model.compare import changes_forcing_replacement
from roust_protocol.model.job import Group, Job, Restart, Task, Update
from roust_protocol.model.validation import check_job
from roust_protocol.nomad_json import decode_job, encode_job, same_job
from tests.unit.jobs.record import HERE
from tests.unit.jobs.sources import read, refusals, source

WEB = Job(
    id="web",
    groups=(Group(name="g", tasks=(Task(name="t", driver="raw_exec", config={"command": "true"}),)),),
)


def document(job={}, group={}, task={}):  # noqa: B006 - never changed
    tasks = [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "true"}} | task]
    return {"ID": "web", "TaskGroups": [{"Name": "g", "Tasks": tasks} | group]} | job


def submitted(data):
    job = decode_job(data)
    check_job(job)
    return job


@pytest.mark.parametrize(
    "data",
    [
        document(),
        json.loads(json.dumps(document()).lower()),
        document({"Name": "web", "Region": "", "Namespace": "", "NodePool": "", "Meta": None}),
        document(
            {"Status": "dead", "Version": 7, "Stable": True, "ModifyIndex": 9, "VersionTag": {"Name": "a"}}
        ),
        document({"VaultToken": "", "Future": None}, {"Constraints": []}, {"KillSignal": "", "Actions": []}),
        document(group={"Update": {"Canary": 0, "AutoRevert": False, "ProgressDeadline": 600 * 10**9}}),
    ],
    ids=["least", "lower case", "blanks", "the server's own", "empty", "harmless"],
)
def test_what_changes_nothing_is_passed_over(data):
    assert submitted(data) == WEB == read(source())


def test_the_namespace_is_for_a_job_that_names_none():
    assert decode_job(document(), namespace="prod").namespace == "prod"
    assert decode_job(document({"Namespace": "default"}), namespace="prod").namespace == "default"


def test_partial_policies_inherit_whatever_the_order_of_the_keys():
    data = document(
        {"Update": {"MaxParallel": 3}, "Type": "batch"},
        {"RestartPolicy": {"Mode": "delay"}, "Update": {"Stagger": 10**9, "MaxParallel": None}},
        {"RestartPolicy": {"Attempts": 0}},
    )
    [group] = decode_job(data).groups
    assert group.update == Update(max_parallel=3, stagger=1)
    assert group.tasks[0].restart == Restart(attempts=0, interval=86400, mode="delay")


def test_a_config_is_converted_by_its_drivers_schema_and_the_document_is_left_alone():
    data = document(task={"Config": {"command": True, "args": [80, 0.5, 1e21, "a"], "work_dir": None}})
    before = copy.deepcopy(data)
    config = submitted(data).groups[0].tasks[0].config
    assert config == {"command": "true", "args": ["80", "0.5", "1" + "0" * 21, "a"]} and data == before


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([], "Job: expected an object, found a list"),
        (
            document({"Priorty": 9}),
            'Job.Priorty: "Priorty" in job is not supported; did you mean "Priority"?',
        ),
        (document({"Payload": "aGk="}), 'Job.Payload: "Payload" in job is not supported'),
        (document(group={"Count": "3"}), 'Job.TaskGroups[0].Count: expected a whole number, found "3"'),
        (document(group={"Count": True}), "Job.TaskGroups[0].Count: expected a whole number, found true"),
        (document(group={"Tasks": {"t": {}}}), "Job.TaskGroups[0].Tasks: expected a list, found an object"),
        (document(group={"Tasks": [None]}), "Job.TaskGroups[0].Tasks[0]: expected an object, found null"),
        (document(task={"Env": {"PORT": 80}}), "Tasks[0].Env: expected a string, found 80"),
        (document(task={"KillTimeout": "5s"}), "KillTimeout: expected a whole number of nanoseconds"),
        (document(task={"KillTimeout": 10**400}), "found a number that is too large"),
        (document(task={"Resources": {"cpu": 1.5}}), "Tasks[0].Resources.CPU: expected a whole number"),
        (document({"Constraints": [{}] * 25_000}), "Job: holds more than 25000 blocks"),
        (document(task={"Config": {"args": [1] * 250_001}}), "Job: holds more than 250000 arguments"),
        (document({"ID": None}), "the job's id is empty"),
        (document(task={"Driver": ""}), 'task "t": task has no driver'),
        (document(group={"Count": 10**9}), "count is 1000000000, which is out of range"),
        (document(group={"Update": {"Canary": 1}}), '"canary" in update is not supported yet'),
        (document({"Multiregion": {"Regions": []}}), '"multiregion" in job is not supported'),
        (document({"Meta": {"a": "x" * 1_000_000}}), "the limit is 1000000"),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "",
)
def test_a_fault_is_refused_once_and_by_its_path(data, expected):
    with pytest.raises(SpecError) as caught:
        submitted(data)
    [problem] = caught.value.problems
    assert expected in str(problem)


def test_a_flood_of_faults_is_cut_short():
    with pytest.raises(SpecError) as caught:
        decode_job(document({"TaskGroups": [7] * 10_000}))
    assert len(caught.value.problems) == 201 and "more problems" in caught.value.problems[-1].cause


def test_a_config_too_deep_to_walk_is_refused():
    args = []
    for _ in range(100_000):
        args = [args]
    with pytest.raises(SpecError, match="nested more than 16 deep"):
        submitted(document(task={"Config": {"command": "true", "args": args}}))


def test_a_job_is_the_same_only_if_it_behaves_the_same():
    [group] = WEB.groups
    spelt_out = replace(WEB, name="web", update=Update(), groups=(replace(group, restart=Restart()),))
    assert same_job(WEB, spelt_out) and changes_forcing_replacement(WEB, spelt_out, "g") == ()
    assert not same_job(WEB, replace(WEB, update=Update(min_healthy_time=1)))
    assert not same_job(WEB, replace(WEB, groups=(replace(group, restart=Restart(attempts=0)),)))


def test_encoded_jobs_share_nothing():
    def empty(value):
        for item in list(value.values() if isinstance(value, dict) else value):
            if isinstance(item, dict | list):
                empty(item)
        value.clear()

    before = copy.deepcopy(encode_job(WEB))
    empty(encode_job(WEB))
    assert encode_job(WEB) == before


# Files


@pytest.mark.parametrize(
    "data", [document(), {"Job": document()}, {"job": document(), "EnforceIndex": False}]
)
def test_a_file_is_known_as_json_by_its_content(tmp_path, data):
    path = tmp_path / "web.nomad"
    path.write_text("\n" + json.dumps(data, indent="\t"), encoding="utf-8-sig", newline="\r\n")
    file = load_job(path)
    assert (file.job, file.source.format) == (WEB, "json") and read(path.read_bytes().decode()) == WEB


def test_a_files_problems_come_at_once_each_on_its_line():
    text = """{"Job": {"ID": "web", "Meta": {"\\"[{,": ":"},
        "taskgroups": [
            {"Name": "a", "Count": "1", "Tasks": []},
            {"Name": "b",
             "Services": [
                {"Connect": {"Native": true}}],
             "Tasks": [{"Name": "t",
                "Driver": "docker",
                "Usr": "www"}]}]}}"""
    assert [refusal.split(";")[0] for refusal in refusals(text)] == [
        'web.nomad:3: Job.TaskGroups[0].Count: expected a whole number, found "1"',
        "web.nomad:3: there is no task to run",
        'web.nomad:6: "service" in group is not supported yet',
        'web.nomad:6: "connect" in service is not supported',
        'web.nomad:8: driver "docker" is not supported yet',
        'web.nomad:9: Job.TaskGroups[1].Tasks[0].Usr: "Usr" in task is not supported',
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"ID": "web",\n}', ":2: this is not valid JSON"),
        ('// web\n{"ID": "web"}', ":1: this is not valid JSON"),
        ('{"ID": "a",\n"ID": "b"}', ':2: "ID" is set twice'),
        ('{"Job": {},\n"PolicyOverride": true}', ':2: "PolicyOverride" beside the job is not supported'),
        ('{"Job": 7}', ":1: Job: expected an object, found 7"),
        ('{"Priority": NaN}', ": holds a number that is too large, or is none"),
        ('{"Priority": ' + "9" * 5000 + "}", ": holds a number that is too large"),
        ('{"UI":\n' + "[" * 60 + "]" * 60 + "}", ":2: this is nested more than"),
        ('{"UI": ' + "[" * 100_000, ": this is nested more than"),
        ('{"Name": "' + "x" * 1_000_000 + '"}', ": is longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_one_problem(text, expected):
    [refusal] = refusals(text)
    assert refusal.startswith("web.nomad" + expected)


def test_variables_are_refused_for_a_json_file():
    [refusal] = refusals(json.dumps(document()), variables={"a": "1"})
    assert "has no variables" in refusal


def test_half_a_character_is_not_printed():
    with pytest.raises(SpecError, match=r"U\+D800"):
        output_job(json.dumps(document({"Name": "\ud800"})), filename="f")


# Any input at all

SEEDS = [
    document(),
    json.loads((HERE / "served" / "inherited.json").read_text())["get"],
    json.loads((HERE / "printed" / "every-field.json").read_text())["Job"],
]
KEYS = st.sampled_from(
    ["ID", "Name", "Job", "Type", "TaskGroups", "tasks", "Config", "args", "Update", "İ", ""]
)
SCALARS = [None, True, False, 0, -1, 1, 0.5, 2**63, 10**400, 1e300, "", "batch", "system", "\0", "\ud800"]
VALUES = st.recursive(
    st.sampled_from(SCALARS) | st.text(max_size=3) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def slots_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots_in(value[key])


@st.composite
def mutated_jobs(draw):
    data = copy.deepcopy(SEEDS[draw(st.integers(0, len(SEEDS) - 1))])
    for _ in range(draw(st.integers(1, 3))):
        slots = list(slots_in(data))
        holder, key = slots[draw(st.integers(0, len(slots) - 1))]
        holder[key] = draw(VALUES)
    return data


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(mutated_jobs() | VALUES)
def test_any_json_gives_a_job_that_survives_storage_and_a_round_trip_or_is_refused(data):
    try:
        job = submitted(data)
    except SpecError as error:
        assert str(error).encode()
    else:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(job), type=Job) == job
        assert same_job(job, submitted(encode_job(job)))
    text = json.dumps({"Job": data})
    for use in (lambda: read_job(text, filename="input.hcl"), lambda: parse_job(text, canonicalize=True)):
        try:
            assert msgspec.json.encode(use())
        except SpecError as error:
            assert error.problems and all(problem.where.startswith("input.hcl") for problem in error.problems)


def test_the_zeros_that_programs_write_for_unset_are_unset():
    assert submitted(document({"Priority": 0, "Datacenters": [], "FromALaterNomad": False})) == WEB


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (document({"Stop": True}), "remove it to start the job"),
        (document(group={"Cuont": 0}), 'did you mean "Count"'),
        (document({"priority": 10, "Priority": 90}), '"Priority" is set twice'),
    ],
)
def test_nothing_that_has_a_meaning_is_passed_over(data, cause):
    with pytest.raises(SpecError, match=cause):
        submitted(data)


def test_only_what_a_task_would_notice_replaces_it():
    at_job, at_group = (
        submitted(document({"Meta": {"a": "1"}})),
        submitted(document(group={"Meta": {"a": "1"}})),
    )

    assert changes_forcing_replacement(at_job, replace(at_group, name="renamed"), "g") == ()
    assert changes_forcing_replacement(at_job, replace(at_job, meta={"a": "2"}), "g") == ("job.meta",)


def test_a_constraint_on_a_signal_that_no_node_has_is_kept():
    constraint = {"LTarget": "${attr.os.signals}", "Operand": "set_contains", "RTarget": "SIGNOPE"}
    (group,) = decode_job(document(group={"Constraints": [constraint]})).groups
    assert [kept.value for kept in group.constraints] == ["SIGNOPE"]
