from collections import Counter

import pytest
from msgspec.structs import replace

from roust import Constraint, Job, SpecError
from tests.sim.jobs import group, service, task

RACK = "${meta.rack}"
APART = Constraint(operator="distinct_hosts")


def where(attribute, operator, value=""):
    return Constraint(attribute=attribute, operator=operator, value=value)


def per_rack(most):
    return where(RACK, "distinct_property", str(most))


def join_racks(sim, **racks):
    """A node's name begins with its rack's."""
    for rack, size in racks.items():
        sim.join(*(f"{rack}{number}" for number in range(1, size + 1)), meta={"rack": rack})


def nodes_of(sim, job="web"):
    return sorted(each.node for each in sim.running(job))


def racks_of(sim, job="web"):
    return Counter(node[0] for node in nodes_of(sim, job))


def run(sim, job):
    sim.client.run_job(job)
    sim.settle()


@pytest.mark.parametrize(
    ("constraint", "nodes"),
    [
        (where("${meta.canary}", "is_set"), ["canary", "former"]),
        (where("${meta.canary}", "is_not_set"), ["plain"]),
        (where("${meta.canary}", "!=", "1"), ["former", "plain"]),
        (where("${meta.canary}", "<", "2"), ["canary", "former"]),
        (where("${meta.canary}", "regexp", ".*"), ["canary", "former"]),
        (where("${attr.gpus}", "=", "${meta.canary}"), ["canary"]),
        (where("plain,former", "set_contains", "${node.unique.name}"), ["former", "plain"]),
    ],
    ids=str,
)
def test_canary_nodes_can_be_told_apart_without_tagging_the_others(sim, constraint, nodes):
    sim.join("canary", meta={"canary": "1"}, attributes={"gpus": "1"})
    sim.join("former", meta={"canary": "0"})
    sim.join("plain")
    run(sim, service("web", 3, constraints=(constraint,)))
    assert sorted(set(nodes_of(sim))) == nodes


def test_a_node_must_meet_the_constraints_of_the_job_the_group_and_each_task(sim):
    join_racks(sim, a=1, b=1, c=1, d=1)
    not_a, not_b, not_c = ((where(RACK, "!=", rack),) for rack in "abc")
    groups = (group("g", 2, constraints=not_b, tasks=(task("x"), task("y", constraints=not_c))),)
    run(sim, Job(id="web", constraints=not_a, groups=groups))
    assert set(nodes_of(sim)) == {"d1"}


def test_distinct_property_allows_its_limit_in_each_rack_and_none_outside_one(sim):
    join_racks(sim, a=3, b=1)
    sim.join("stray")
    run(sim, service("web", 5, constraints=(per_rack(2),)))
    assert racks_of(sim) == {"a": 2, "b": 2}
    assert [str(wait) for wait in sim.waits("web")] == [
        "no room for 1 alloc of web.g: of 5 nodes, 1 failing ${meta.rack} is_set,"
        " 4 at the limit of distinct_property: ${meta.rack}"
    ]
    join_racks(sim, c=1)
    sim.settle()
    assert racks_of(sim) == {"a": 2, "b": 2, "c": 1}


@pytest.mark.parametrize("rule", [APART, per_rack(1)], ids=str)
def test_a_limit_on_the_job_counts_all_its_groups_and_one_on_a_group_only_that(sim, rule):
    join_racks(sim, a=1, b=1, c=1)
    run(sim, Job(id="whole", constraints=(rule,), groups=(group("x", 2), group("y", 2))))
    run(sim, Job(id="each", groups=tuple(group(name, 4, constraints=(rule,)) for name in "xy")))
    assert nodes_of(sim, "whole") == ["a1", "b1", "c1"]
    assert racks_of(sim, "each") == {"a": 2, "b": 2, "c": 2}


def test_distinct_hosts_holds_until_the_old_alloc_has_exited(sim):
    sim.join("n1")
    run(sim, Job(id="web", constraints=(APART,), groups=(group("old", env={"STOP": 4}),)))
    run(sim, Job(id="web", constraints=(APART,), groups=(group("new"),)))
    old, new = sim.ever_ran("web")
    assert new.started > old.ended


@pytest.mark.parametrize("rule", [APART, per_rack(1)], ids=str)
def test_an_update_rolls_although_its_limit_leaves_no_node_spare(sim, rule):
    join_racks(sim, a=1, b=1, c=1)
    run(sim, service("web", 3, constraints=(rule,)))
    run(sim, service("web", 3, constraints=(rule,), env={"V": 2}))
    assert nodes_of(sim) == ["a1", "b1", "c1"] and len(sim.ever_ran("web")) == 6


@pytest.mark.parametrize(
    ("rule", "moved", "racks"),
    [
        (where(RACK, "is_set"), 0, {"a": 3}),
        (where("${node.unique.name}", "=", "a2"), 2, {"a": 3}),
        (where(RACK, "=", "b"), 3, {"b": 3}),
        (APART, 1, {"a": 2, "b": 1}),
        (per_rack(2), 1, {"a": 2, "b": 1}),
        (per_rack(1), 2, {"a": 1, "b": 1, "c": 1}),
    ],
    ids=str,
)
def test_a_changed_constraint_replaces_only_the_allocs_that_break_it(sim, rule, moved, racks):
    join_racks(sim, a=2)
    run(sim, service("web", 3))
    assert nodes_of(sim) == ["a1", "a1", "a2"]
    join_racks(sim, b=1, c=1)
    run(sim, service("web", 3, constraints=(rule,)))
    assert (len(sim.ever_ran("web")) - 3, racks_of(sim), sim.waits("web")) == (moved, racks, [])


def test_a_new_limit_on_the_job_parts_its_groups(sim):
    sim.join("n1", "n2")
    job = Job(id="web", groups=(group("x"), group("y")))
    run(sim, job)
    assert nodes_of(sim) == ["n1", "n1"]
    run(sim, replace(job, constraints=(APART,)))
    assert nodes_of(sim) == ["n1", "n2"] and len(sim.ever_ran("web")) == 3


@pytest.mark.parametrize("rule", [APART, per_rack(1), where(RACK, "=", "b")], ids=str)
def test_an_alloc_that_breaks_a_new_constraint_runs_on_until_it_has_somewhere_to_go(sim, rule):
    join_racks(sim, a=1)
    run(sim, service("web", 2))
    run(sim, service("web", 2, constraints=(rule,)))
    assert nodes_of(sim) == ["a1", "a1"] and sim.waits("web")[0].for_update
    join_racks(sim, b=1)
    sim.settle()
    assert "b1" in nodes_of(sim) and not sim.waits("web")


def test_a_blocked_job_starts_when_a_nodes_meta_comes_to_suit_it(sim):
    join_racks(sim, a=1)
    run(sim, service("web", constraints=(where(RACK, "=", "b"),)))
    sim.machines["a1"].fingerprint = replace(sim.machines["a1"].fingerprint, meta={"rack": "b"})
    sim.terminate("a1")
    sim.run_for(1)
    sim.start("a1")
    sim.run_until(lambda: sim.running("web"), within=10)


def test_a_failure_counts_each_node_once_by_its_first_fault(sim):
    sim.join("abroad", datacenter="dc2", node_class="big")
    sim.join("old", attributes={"os": "1.9"}, node_class="big")
    sim.join("taken", attributes={"os": "1.10"})
    sim.join("tiny", attributes={"os": "2.0"}, node_class="small", cpu=50, memory=50)
    constraints = (where("${attr.os}", "version", ">= 1.10"), APART)
    run(sim, replace(service("web", 3, constraints=constraints), datacenters=("dc1",)))
    (wait,) = sim.waits("web")
    assert str(wait) == (
        'no room for 2 allocs of web.g: of 4 nodes, 1 in datacenter "dc2",'
        " 1 failing ${attr.os} version >= 1.10, 1 already running one (distinct_hosts),"
        " 1 short of cpu (needs 100 MHz, at most 50 MHz free),"
        " 1 short of memory (needs 100 MB, at most 50 MB free)"
    )
    assert (wait.available, wait.exhausted) == ({"dc1": 3}, 1)
    assert (wait.classes_filtered, wait.classes_exhausted) == ({"big": 1}, {"small": 1})


def test_a_bad_regexp_is_refused_and_nothing_is_stored(sim):
    with pytest.raises(SpecError, match=r'group "g".*"\(a" is not valid'):
        sim.client.run_job(service("web", constraints=(where(RACK, "regexp", "(a"),)))
    assert not sim.truth.jobs


def test_only_a_star_is_a_wildcard_in_a_datacenter(sim):
    for name, datacenter in (("a", "dc1"), ("b", "dc[1]"), ("c", "eu-1"), ("d", "us-1")):
        sim.join(name, datacenter=datacenter)
    run(sim, replace(service("web", 4), datacenters=("dc[1]", "eu-*", "us-?")))
    assert set(nodes_of(sim)) == {"b", "c"}
