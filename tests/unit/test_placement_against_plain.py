"""The fast placement must find room whenever the plain one does, and score no worse at any step."""

from collections import Counter
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from roust_protocol.model.inventory import DeviceGroup, Inventory
from roust_protocol.model.job import Amounts, Group, Job, Task
from roust_protocol.model.networking import Network, Port
from roust_protocol.model.placement import Affinity, Constraint, Device, Resources, Spread, Target
from roust_protocol.model.records import Alloc, Fingerprint, JobHead, JobVersion, Node
from roust_protocol.model.scheduling import Scheduling
from roust_protocol.reasons import BelowCount
from roust_server.scheduler import ranking
from roust_server.scheduler.feasibility import Needs
from roust_server.scheduler.preferences import PENALTY
from roust_server.scheduler.room import Room
from roust_server.state.changes import RemoveNode
from roust_server.state.state import State
from tests.sim.jobs import service
from tests.unit.plain_placement import PlainPlacement

NAMES = [f"n{number}" for number in range(9)]
RACK, ZONE = "${meta.rack}", "${meta.zone}"
THOROUGH = settings(max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture(autouse=True)
def _heaps_grow_in_so_small_a_cluster(monkeypatch):
    monkeypatch.setattr(ranking, "_FIRST_IN", 1)


def one_of(*values):
    return st.sampled_from(values)


def some(strategy, most):
    return st.lists(strategy, max_size=most).map(tuple)


def mostly(usual, *others):
    return one_of(*[usual] * 5 * len(others), *others)


inventories = st.builds(
    Inventory,
    cores=one_of((0, 1, 2, 3), (0, 1), ()),
    core_mhz=one_of(100, 250),
    host_networks=mostly({"default": "192.0.2.1"}, {}),
    dynamic_ports=one_of((20_000, 20_004), (20_000, 20_001)),
    devices=st.lists(
        st.builds(
            DeviceGroup, st.just("acme"), st.just("gpu"), one_of("big", "small"), one_of(("a", "b"), ("a",))
        ),
        max_size=2,
        unique_by=lambda kind: kind.name,
    ).map(tuple),
)
fingerprints = st.builds(
    Fingerprint,
    id=st.just("id"),
    capacity=st.builds(Amounts, one_of(1000, 2000, 300), one_of(1000, 700, 4000), one_of(10_000, 1000)),
    datacenter=one_of("dc1", "dc2", "edge"),
    pool=mostly("default", "other"),
    node_class=one_of("", "large"),
    drivers=mostly(("raw_exec",), ()),
    meta=st.builds(
        lambda **meta: {key: value for key, value in meta.items() if value},
        rack=one_of("1", "2", "3", "10", ""),
        zone=one_of("1", "2", "1", "2", ""),
    ),
    inventory=inventories,
)


def nodes_named(name):
    return st.builds(
        Node, name, fingerprints, st.just(0.0), status=mostly("ready", "down"), eligible=mostly(True, False)
    )


attributes = one_of(RACK, ZONE, "${node.datacenter}", "${node.unique.name}")
comparisons = one_of(
    (RACK, "=", "1"),
    (RACK, "!=", "1"),
    (RACK, "!=", "nowhere"),
    (RACK, ">=", "2"),
    (RACK, "!=", ZONE),
    ("2", "<=", ZONE),
    (ZONE, "is_set", ""),
    ("${meta.canary}", "is_not_set", ""),
    ("${node.datacenter}", "regexp", "^dc"),
    ("${node.class}", "not", "large"),
    ("same", "=", "same"),
).map(lambda test: dict(zip(("attribute", "operator", "value"), test, strict=True)))
constraints = st.one_of(
    comparisons.map(lambda test: Constraint(**test)),
    st.builds(Constraint, operator=st.just("distinct_hosts"), value=one_of("true", "false")),
    st.builds(
        Constraint, attribute=attributes, operator=st.just("distinct_property"), value=one_of("3", "2", "")
    ),
)
affinities = st.builds(
    lambda test, weight: Affinity(**test, weight=weight), comparisons, one_of(50, 1, -30, 3)
)
targets = one_of({}, {}, {"1": 70, "2": 30}, {"1": 25, "dc1": 25}, {"2": 0, "dc2": 40, "*": 50}).map(
    lambda percents: tuple(Target(value=value, percent=percent) for value, percent in percents.items())
)
spreads = st.builds(Spread, attribute=attributes, weight=one_of(50, 1, 7), targets=targets)
networks = st.builds(
    Network,
    static_ports=mostly((), (Port(label="s", static=80),), (Port(label="s", static=20_000),)),
    dynamic_ports=one_of((), (Port(label="a"),), (Port(label="a"), Port(label="b"))),
)
devices = st.builds(
    Device,
    name=st.just("gpu"),
    count=one_of(1, 1, 2),
    affinities=one_of((), (Affinity(attribute="${device.model}", value="big", weight=40),)),
)


def jobs_named(name, *, with_items):
    resources = st.builds(
        Resources,
        cpu=one_of(50, 100, 400),
        memory=one_of(50, 300),
        cores=one_of(0, 0, 1, 2) if with_items else st.just(0),
        devices=some(devices, int(with_items)),
    )
    tasks = st.builds(
        Task,
        name=st.just("t"),
        driver=st.just("raw_exec"),
        resources=resources,
        constraints=st.just(()) | some(constraints, 1),
        affinities=some(affinities, 1),
    )
    groups = (
        st.builds(
            Group,
            name=st.just(group),
            count=st.integers(1, 20),
            tasks=st.tuples(tasks),
            constraints=some(constraints, 1),
            affinities=some(affinities, 1),
            spreads=some(spreads, 2),
            networks=some(networks, int(with_items)),
        )
        for group in "ab"
    )
    return st.builds(
        Job,
        id=st.just(name),
        datacenters=mostly(("*",), ("dc*",)),
        node_pool=one_of("all", "default"),
        groups=st.tuples(*groups),
        constraints=some(constraints, 1),
        spreads=some(spreads, 1),
    )


avoided = st.just(()) | st.lists(one_of(*NAMES), max_size=9, unique=True).map(tuple)
changes = nodes_named(one_of(*NAMES)) | st.builds(RemoveNode, one_of(*NAMES))


class Cluster:
    """A state that takes only what has been checked against the plain placement."""

    def __init__(self, nodes, jobs, algorithm):
        self.state, self._serials = State(), count()
        self.apply(Scheduling(algorithm), *nodes)
        for job in jobs:
            self.apply(JobHead(job.key, 0), JobVersion(job, 0, 0.0))

    def apply(self, *records):
        self.state.apply(self.state.index + 1, records)

    def change(self, change):
        if isinstance(change, Node) or (
            change.node in self.state.nodes and not self.state.on_node(change.node)
        ):
            self.apply(change)

    def plain(self, job, closed=()):
        state = self.state
        algorithm = state.pools.scheduling.algorithm
        return PlainPlacement(state.nodes.values(), state.allocs.values(), job, algorithm, closed)

    def alloc(self, job, group, placed):
        serial = next(self._serials)
        return Alloc(
            *(str(serial), job.key, group.name, serial, 0, placed.node, placed.claim, "", BelowCount(1), 0.0),
            grant=placed.grant,
        )

    def look(self, job, avoid, closed):
        room, plain, rebuilt = Room(self.state, job, closed), self.plain(job, closed), State()
        rebuilt.apply(self.state.index, self.state.records())
        twin = Room(rebuilt, job, closed)
        for group in job.groups:
            placed = room.place(group, avoid)
            assert placed == twin.place(group, avoid)  # whatever the history of the columns
            for each, unwanted in zip(placed, avoid, strict=False):
                check_step(plain, group, each, unwanted)
                plain.allocs.append(self.alloc(job, group, each))
            assert len(placed) == len(avoid) or not plain.options(group)
            check_explanation(plain, group, room)
        self.apply(*plain.allocs[len(self.state.allocs) :])


def total(scores):
    return sum(filter(None, astuple(scores)))


def check_step(plain, group, placed, unwanted):
    options = plain.options(group)
    assert placed.node in options, plain.obstacle(group, placed.node)
    expected = replace(options[placed.node], penalty=PENALTY if placed.node in unwanted else None)
    assert astuple(placed.scores) == pytest.approx(astuple(expected), abs=1e-3)
    assert placed.score == pytest.approx(total(expected), abs=1e-3)
    assert placed.claim == plain.claim(group, placed.node)

    while options.keys() <= set(unwanted):  # the oldest failure is the first to be forgiven
        unwanted = unwanted[:-1]
    assert placed.node not in unwanted
    best = max(total(scores) for name, scores in options.items() if name not in unwanted)
    assert total(options[placed.node]) >= best - 1e-9


def check_explanation(plain, group, room):
    wait, obstacles = room.explain(group, 1), Counter(plain.obstacle(group, name) for name in plain.nodes)
    tallies = (wait.ruled_out, wait.filtered, wait.distinct)
    assert [*(sum(tally.values()) for tally in tallies), wait.exhausted] == [
        obstacles[kind] for kind in ("ruled out", "filtered", "distinct", "exhausted")
    ]
    assert sum(shortage.nodes for shortage in wait.shortages) >= wait.exhausted
    assert room.has_room(group) == bool(obstacles[""])


def clusters(*, with_items):
    return st.builds(
        Cluster,
        st.tuples(*(nodes_named(st.just(name)) for name in NAMES[:7])),
        st.tuples(jobs_named("x", with_items=with_items), jobs_named("y", with_items=with_items)),
        one_of("binpack", "spread"),
    )


@pytest.mark.parametrize("with_items", [False, True], ids=["amounts", "ports, cores and devices"])
@THOROUGH
@given(st.data())
def test_each_alloc_goes_where_the_plain_placement_scores_best(with_items, data):
    cluster = data.draw(clusters(with_items=with_items))
    for job in [job.spec for job in cluster.state.jobs.values()] * 2:
        avoid = [()] * data.draw(st.integers(0, 12)) + data.draw(st.lists(avoided, max_size=6))
        cluster.look(job, avoid[::-1], closed=data.draw(some(one_of(*NAMES), 1)))
        for change in data.draw(some(changes, 2)):
            cluster.change(change)


@settings(THOROUGH, max_examples=40)
@given(clusters(with_items=True), st.lists(one_of(*NAMES[:7]), unique=True))
def test_placing_on_given_nodes_fills_each_that_has_room_once(cluster, nodes):
    job = next(iter(cluster.state.jobs.values())).spec
    room, plain = Room(cluster.state, job), cluster.plain(job)
    for group in job.groups:
        left = list(nodes)
        for placed in room.place_on(group, nodes):
            assert not plain.obstacle(group, placed.node)
            plain.allocs.append(cluster.alloc(job, group, placed))
            left.remove(placed.node)
        assert all(plain.obstacle(group, name) for name in left)


@settings(THOROUGH, max_examples=40)
@given(clusters(with_items=False), some(changes, 6))
def test_the_check_of_one_node_agrees_with_the_masks(cluster, changes):
    state = cluster.state
    for change in changes:
        cluster.change(change)
        for needs in (Needs.of(job.spec, group) for job in state.jobs.values() for group in job.spec.groups):
            assert needs.suited(state.columns).tolist() == [
                not needs.mismatch(n) for n in state.nodes.values()
            ]
            assert needs.open(state.columns).tolist() == [
                not needs.objection_to(n) for n in state.nodes.values()
            ]


def like_nodes(job):
    fingerprint = Fingerprint("id", Amounts(1000, 1000, 1000), drivers=("raw_exec",))
    return Cluster([Node(name, fingerprint, 0.0) for name in NAMES], [job], "binpack")


@pytest.mark.parametrize("allocs", [1, 2])
def test_the_worst_node_is_taken_when_all_better_ones_are_to_be_avoided(allocs):
    job = service("web", allocs)
    like_nodes(job).look(job, [tuple(NAMES[:-1])] * allocs, closed=())


def test_allocs_that_score_alike_share_one_record():
    job = service("web", 18)
    placed = Room(like_nodes(job).state, job).place(job.groups[0], [()] * 18)
    assert len(placed) == 18 and len({id(each.scores) for each in placed}) == 2
