import pytest
from msgspec.structs import replace

from roust import Affinity, Job, Spread, Target
from roust_protocol.model.inventory import Inventory
from roust_protocol.model.job import Amounts
from roust_protocol.model.networking import Network, Port
from roust_protocol.model.records import Fingerprint, JobHead, JobVersion, Node
from roust_protocol.model.scores import Scores
from roust_protocol.reasons import Rechecked
from roust_server.decide import decide
from roust_server.events import EvaluationDue, Moment
from roust_server.state.state import State
from tests.scenarios.test_constraints import RACK, join_racks, nodes_of, racks_of, run
from tests.sim.jobs import NO_RESTARTS, QUICK_RESCHEDULES, group, service


def prefer(rack, weight=50):
    return Affinity(attribute=RACK, value=rack, weight=weight)


def over_racks(percents):
    targets = tuple(Target(value=value, percent=percent) for value, percent in percents.items())
    return (Spread(attribute=RACK, targets=targets),)


def test_the_slightest_affinity_wins_over_bin_packing(sim):
    join_racks(sim, a=1, b=1)
    run(sim, service("filler", cpu=3900, memory=3900))
    run(sim, service("web", affinities=(prefer("b", 1),)))
    assert (nodes_of(sim, "filler"), nodes_of(sim)) == (["a1"], ["b1"])


def test_affinities_rank_the_nodes_and_rule_none_out(sim):
    join_racks(sim, a=1, b=1, c=1, d=1)
    affinities = (prefer("a", -50), prefer("c", 20), prefer("d", 80))
    run(sim, service("web", 7, memory=2000, affinities=affinities))
    in_order = sorted(sim.allocs("web"), key=lambda alloc: alloc.index)
    assert "".join(alloc.node[0] for alloc in in_order) == "ddccbba"


@pytest.mark.parametrize(
    ("percents", "racks"),
    [
        ({}, {"a": 4, "b": 4, "c": 4}),
        ({"a": 75, "b": 25}, {"a": 9, "b": 3}),
        ({"a": 50}, {"a": 6, "b": 5, "c": 1}),
        ({"b": 25, "c": 0, "*": 75}, {"a": 9, "b": 3}),
    ],
    ids=["even", "targets", "the rest", "a star"],
)
def test_a_spread_keeps_its_shares_however_unlike_the_racks_are(sim, percents, racks):
    sim.join("stray")
    join_racks(sim, a=1, b=5, c=1)
    run(sim, service("web", 12, spreads=over_racks(percents)))
    assert racks_of(sim) == racks


def test_a_scale_down_keeps_the_shares_of_a_spread(sim):
    join_racks(sim, a=2, b=2)
    run(sim, service("web", 12, spreads=over_racks({"a": 75, "b": 25})))
    run(sim, service("web", 4, spreads=over_racks({"a": 75, "b": 25})))
    assert racks_of(sim) == {"a": 3, "b": 1} and len(sim.ever_ran("web")) == 12


def test_a_scale_down_evens_out_a_spread_and_otherwise_drops_the_highest_indexes(sim):
    join_racks(sim, a=2)
    run(sim, service("web", 3, spreads=over_racks({})))
    join_racks(sim, b=2)
    run(sim, service("web", 6, spreads=over_racks({})))
    run(sim, service("web", 3, spreads=over_racks({})))
    kept = sorted((alloc.index, alloc.node[0]) for alloc in sim.allocs("web") if alloc.live)
    assert kept == [(0, "a"), (1, "a"), (3, "b")]


def test_a_spread_gives_way_when_a_rack_is_full(sim):
    join_racks(sim, a=1, b=3)
    sim.join("stray")
    run(sim, service("web", 5, memory=3000, spreads=over_racks({"a": 100})))
    assert racks_of(sim) == {"a": 1, "b": 3, "s": 1}


def test_a_new_spread_moves_nothing_but_counts_what_already_runs(sim):
    join_racks(sim, a=3)
    run(sim, service("web", 3))
    join_racks(sim, b=1)
    run(sim, service("web", 6, spreads=over_racks({}), affinities=(prefer("a", 1),)))
    assert racks_of(sim) == {"a": 3, "b": 3} and len(sim.ever_ran("web")) == 6


def test_the_spread_algorithm_picks_the_emptiest_node_unless_the_pool_packs(sim):
    sim.client.configure_scheduling(algorithm="spread")
    sim.client.apply_node_pool("tight", algorithm="binpack")
    sim.join("n1", "n2")
    sim.join("t1", "t2", pool="tight")
    for name, pool in zip("abcd", ["default", "default", "tight", "tight"], strict=True):
        run(sim, replace(service(name), node_pool=pool))
    assert [node for name in "abcd" for node in nodes_of(sim, name)] == ["n1", "n2", "t1", "t1"]


def test_a_failing_alloc_tries_every_node_before_it_goes_back_to_one_it_prefers(sim):
    join_racks(sim, a=2, b=2)
    for machine in sim.machines.values():
        machine.broken = True
    job = service("web", affinities=(prefer("a", 100),), restart=NO_RESTARTS, reschedule=QUICK_RESCHEDULES)
    sim.client.run_job(job)
    sim.run_until(lambda: len(sim.ever_ran("web")) == 6)
    assert [each.node for each in sim.ever_ran("web")] == ["a1", "a2", "b1", "b2", "a1", "a2"]
    allocs = sorted(sim.allocs("web"), key=lambda alloc: alloc.created_at)
    assert [alloc.scores.penalty for alloc in allocs] == [None] * 4 + [-1000] * 2


def test_a_placement_keeps_the_parts_of_its_score(sim):
    sim.join("a1", meta={"rack": "a"}, cpu=1000, memory=500)
    run(sim, service("web", 2, affinities=(prefer("a", 30),), spreads=over_racks({"a": 100})))
    first, second = sorted(sim.allocs("web"), key=lambda alloc: alloc.index)
    assert (first.scores, first.score) == (Scores(fit=0.101, affinity=30, spread=100), 130.101)
    assert (second.scores, second.score) == (Scores(fit=0.202, copies=-2, affinity=30, spread=50), 78.202)


@pytest.mark.parametrize(
    ("groups", "count", "options", "at_first"),
    [
        (30, 1, {}, 25),
        (1, 120, {"spreads": over_racks({}) * 4}, 100),
        (1, 55, {"networks": (Network(dynamic_ports=tuple(Port(label=f"p{n}") for n in range(1000))),)}, 50),
    ],
    ids=["groups", "spreads", "ports"],
)
def test_costly_placements_are_parted_over_several_looks(groups, count, options, at_first):
    job = Job(id="web", groups=tuple(group(f"g{n}", count, **options) for n in range(groups)))
    inventory = Inventory(host_networks={"default": "::1"}, dynamic_ports=(1, 65535))
    node = Node("n", Fingerprint("n", Amounts(*[10**6] * 3), drivers=("raw_exec",), inventory=inventory), 0.0)
    state, placed = State(), []
    state.apply(1, [node, JobHead(job.key, 0), JobVersion(job, 0, 0.0)])
    for index in (2, 3):
        look = decide(state, EvaluationDue(job.key, Rechecked(), 1000), Moment(index, 0.0, b"%d" % index))
        state.apply(index, look.changes)
        placed.append(len(state.allocs))
    assert placed == [at_first, groups * count]
