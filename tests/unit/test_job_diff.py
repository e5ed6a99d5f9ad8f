"""What differs between two jobs, and what each difference forces."""

import click
from msgspec.structs import replace

from roust import Constraint, Job, Network, Port, Update, diff_jobs
from roust_cli.status.diffs import block_lines
from roust_protocol.nomad_json import decode_job, encode_job
from tests.sim.jobs import group, service, task


def shown(old, new):
    return [click.unstyle(line) for line in block_lines(diff_jobs(old, new), effects=True)]


def test_changes_go_by_the_names_of_the_file_and_say_what_they_force():
    old = service("web", 2, tasks=(task(env={"A": 1, "B": 2}),))
    changed = task(env={"A": "", "C": 3}, memory=200, kill_timeout=90)
    assert shown(old, replace(service("web", 3, tasks=(changed,)), priority=70)) == [
        '~ job "web"',
        "  ~ priority = 50 -> 70  (in place)",
        '  ~ group "g"',
        "    ~ count = 2 -> 3  (creates allocs)",
        '    ~ task "main"',
        '      ~ env.A = "1" -> ""  (forces replacement)',
        '      - env.B = "2"  (forces replacement)',
        '      + env.C = "3"  (forces replacement)',
        '      ~ kill_timeout = "5s" -> "1m30s"  (in place)',
        "      ~ resources",
        "        ~ memory = 100 -> 200  (forces replacement)",
    ]


def test_what_comes_or_goes_shows_only_what_it_sets():
    old, new = (Job(id="etl", type="batch", groups=(group(name, memory=300),)) for name in "ab")
    assert shown(old, new)[1:] == [
        '  - group "a"  (destroys allocs)',
        "    - count = 1",
        '    - task "main"',
        '      - config.command = "run"',
        '      - driver = "raw_exec"',
        '  + group "b"  (creates allocs)',
        "    + count = 1",
        '    + task "main"',
        '      + config.command = "run"',
        '      + driver = "raw_exec"',
    ]
    assert shown(None, new)[:3] == ['+ job "etl"  (creates allocs)', '  + type = "batch"', '  + group "b"']


def test_a_new_task_replaces_the_allocs_whatever_else_could_change_in_place():
    new = service("web", tasks=(task(kill_timeout=9), task("side")))
    assert shown(service("web"), new)[2:5] == [
        '    ~ task "main"',
        '      ~ kill_timeout = "5s" -> "9s"  (in place)',
        '    + task "side"  (forces replacement)',
    ]


def test_meta_replaces_only_allocs_whose_tasks_would_see_a_difference():
    old = replace(service("web"), meta={"tier": "front"})
    assert [f.forces for f in diff_jobs(old, replace(old, meta={"tier": "back"})).fields] == ["replacement"]
    moved = diff_jobs(old, service("web", meta={"tier": "front"}))
    assert [field.forces for field in (*moved.fields, *moved.groups[0].fields)] == ["in place"] * 2


def test_blocks_are_matched_by_label_or_attribute_and_not_by_position():
    linux, rack = (
        Constraint(attribute="${attr.os}", value="linux"),
        Constraint(attribute="${meta.rack}", value="r1"),
    )
    http, admin = Port(label="http"), Port(label="admin")
    old = service("web", constraints=(linux,), networks=(Network(dynamic_ports=(http,)),))
    new = service(
        "web",
        constraints=(rack, replace(linux, value="bsd")),
        networks=(Network(dynamic_ports=(admin, http)),),
    )
    assert shown(old, new)[2:] == [
        '    ~ constraint "${attr.os}"',
        '      ~ value = "linux" -> "bsd"  (in place)',
        '    + constraint "${meta.rack}"  (in place)',
        '      + value = "r1"',
        "    ~ network",
        '      + port "admin"  (forces replacement)',
    ]


def test_spelling_out_defaults_and_inheritance_changes_nothing():
    job = replace(service("web"), update=Update(max_parallel=3))
    assert diff_jobs(job, decode_job(encode_job(job))).kind == "None"
