"""What `status` shows of placement, resources and children. Most of the jobs are the examples."""

import re

import click

from roust_cli.status.resources import inventory_sections, task_resources
from tests.cli.program import EXAMPLES
from tests.gateway.holders import ALLOC, GROUP, INVENTORY


def squeezed(text):
    return re.sub(" +", " ", text)


def status(roust, noun, name):
    return squeezed(roust(noun, "status", name).stdout)


def test_an_alloc_shows_its_address_its_memory_and_its_score(roust):
    roust("job", "run", EXAMPLES / "files.nomad.hcl")
    shown = status(roust, "alloc", "files[0]")
    assert "Memory 64 MB, and may use up to 128 MB" in shown
    assert re.search(r"^Score [\d.]+ \(fit \+[\d.]+,.* affinity \+50\)$", shown, re.M)

    address, node = re.search(r"^http (\S+)$", shown, re.M)[1], re.search(r"^Node (\S+)$", shown, re.M)[1]
    assert f"default {address.rpartition(':')[0]} 1" in status(roust, "node", node)


def test_a_job_and_its_evaluation_count_the_nodes_by_reason(roust):
    roust("node", "eligibility", "--disable", "node-1")
    avoid = 'constraint {\nattribute = "${node.unique.name}"\noperator = "!="\nvalue = "node-2"\n}'
    roust("job", "run", roust.job_file(count=2, memory=5000, group=avoid), code=2)

    table = """No room for 2 allocs of web.app
Nodes Because
1 of 3 ineligible
1 of 3 failing ${node.unique.name} != node-2
1 of 3 short of memory (needs 5000 MB, at most 1000 MB free)
"""
    assert table in status(roust, "job", "web")
    assert table in status(roust, "eval", roust.json("job", "status", "web")["evaluation"]["id"])


def test_an_evicted_alloc_says_for_whom(roust):
    roust("operator", "scheduler", "set-config", "--preempt-service-scheduler=true")
    roust.run_job("lowly", type="batch", count=3, memory=900)
    file = roust.job_file("urgent", memory=900)
    file.write_text(file.read_text().replace("type =", "priority = 80\ntype ="))
    roust("job", "run", file)

    (victim,) = (a for a in roust.json("job", "status", "lowly")["allocations"] if a["desired"] == "stop")
    assert re.search(rf"^{victim['id'][:8]} .* evict ", status(roust, "job", "lowly"), re.M)
    assert "preempted for urgent.app, which has priority 80" in status(roust, "alloc", victim["id"])


def test_a_system_job_outlasts_a_drain_that_ignores_it(roust):
    roust("job", "run", EXAMPLES / "load.nomad.hcl")
    roust("node", "drain", "--ignore-system", "node-1")
    assert re.search(r"^load system 50 running 3/3 ", squeezed(roust("job", "status").stdout), re.M)
    roust("node", "drain", "node-1")
    assert roust.json("node", "status", "node-1")["allocations"] == []


def test_a_periodic_job_shows_its_next_launch_and_its_children(roust):
    roust("job", "run", EXAMPLES / "report.nomad.hcl")
    roust("job", "periodic", "force", "--wait", "report")
    shown = status(roust, "job", "report")
    assert "Type batch/periodic" in shown and "Time zone Europe/Lisbon" in shown
    assert re.search(r"^Next launch \d{4}-.*\(in ", shown, re.M)
    child = re.search(r"^(report/periodic-\d+) dead 1 complete ", shown, re.M)[1]
    assert "Parent report" in status(roust, "job", child)


def test_a_parameterized_job_shows_its_parameters_and_its_children(roust):
    roust("job", "run", EXAMPLES / "count.nomad.hcl")
    assert "Payload required\nRequired meta word\n\nIt has no children." in status(roust, "job", "count")
    roust("job", "dispatch", "--wait", "--meta", "word=a", "count", "-", stdin="a\nb\nab\n")
    (child,) = roust.json("job", "status", "count")["launched"]
    assert roust("alloc", "logs", "--job", child["key"]["id"]).stdout.strip() == "2"


def test_cores_and_devices_are_shown_on_both_sides():
    assert task_resources(ALLOC.grant, GROUP, "train") == {
        "CPU": "",
        "Cores": "3 (ids 2-3, 6)",
        "Memory": "300 MB, and may use all that is free",
        "Devices": "1 of acme/gpu/a1 (id g1)",
    }
    shown = squeezed(click.unstyle("\n".join(inventory_sections(INVENTORY, [ALLOC]))))
    for line in (
        "Reserved 500 MHz, 256 MB of memory\n",
        "Reserved ports 22, 8000-8099",
        "Cores 7 (ids 1-7), of 2000 MHz each\nCores in use 3 (ids 2-3, 6)",
        "inner fd00::1 1",
        "acme/gpu/a1 1/2 memory=16 GiB",
    ):
        assert line in shown
