"""The choice of ports, cores and devices, against a search of every possibility."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import ValidationError, convert

from roust_protocol.model.inventory import MAX_DEVICE_GROUPS, MAX_DEVICE_REQUESTS, DeviceGroup, Inventory
from roust_protocol.model.job import Amounts, JobKey
from roust_protocol.model.networking import Port
from roust_protocol.model.placement import Affinity, Constraint, Device
from roust_protocol.model.records import Alloc, Fingerprint, Node
from roust_protocol.reasons import BelowCount
from roust_server.scheduler.demand import Demand
from roust_server.scheduler.device_rules import accepted
from roust_server.scheduler.devices import DeviceChoice
from roust_server.scheduler.grants import Grants
from roust_server.scheduler.vacancy import can_grant, grant_from
from roust_server.state.changes import RemoveNode
from roust_server.state.holdings import Stock
from roust_server.state.state import State

IDS, MODELS, MOST = "abc", ("x", "y", "z"), 6
GPUS = DeviceGroup(
    "acme", "gpu", "x", ("a", "b", "c"), {"memory": "4 GiB", "clock": "1500 MHz", "bus": "pci"}
)
ONLY_A = Device(name="gpu", constraints=(Constraint(attribute="${device.ids}", value="a"),))


def tuples(of, most, least=0, **options):
    return st.lists(of, min_size=least, max_size=most, **options).map(tuple)


def some_of(values):
    return tuples(st.sampled_from(values), len(values), 1, unique=True)


def among(attribute, values):
    return some_of(values).map(lambda some: (attribute, "set_contains_any", ",".join(some)))


def rule(kind, attribute, operator, value, **more):
    return kind(attribute=attribute, operator=operator, value=value, **more)


by_model = among("${device.model}", MODELS)
by_model_or_id = (
    by_model
    | among("${device.ids}", IDS)
    | st.sampled_from(IDS).map(lambda one: ("${device.ids}", "!=", one))
)


def requests(liking):
    affinities = st.builds(lambda t, w: rule(Affinity, *t, weight=w), liking, st.sampled_from([-30, 10, 50]))
    return st.builds(
        Device,
        name=st.just("gpu"),
        count=st.integers(1, 2),
        constraints=tuples(by_model_or_id.map(lambda test: rule(Constraint, *test)), 1),
        affinities=tuples(affinities, 1),
    ).map(lambda request: ("task", request))


device_groups = some_of(MODELS).flatmap(
    lambda models: st.tuples(
        *(some_of(IDS).map(lambda ids, m=m: DeviceGroup("acme", "gpu", m, ids)) for m in models)
    )
)
inventories = st.builds(
    Inventory,
    cores=some_of(range(3)),
    core_mhz=st.sampled_from([1000, 2000]),
    host_networks=st.sampled_from([{}, {"a": "::1"}, {"a": "::1", "b": "::1"}, {"a": "::2", "b": "::3"}]),
    dynamic_ports=st.sampled_from([(1, 4), (3, 6), (11, 14)]),
    reserved_ports=st.sampled_from([(), ((2, 3),)]),
    devices=device_groups,
)
ports = st.builds(
    Port,
    label=st.just("p"),
    static=st.sampled_from([0, 0, 0, 1, 3, 4]),
    host_network=st.sampled_from("aab"),
    ignore_collision=st.sampled_from([False, False, True]),
)
demands = st.one_of(
    tuples(ports, 3, 1).map(lambda some: Demand(Amounts(), ports=some)),
    st.integers(1, 2).map(lambda count: Demand(Amounts(), cores=(("task", count),))),
    tuples(requests(by_model_or_id), 3, 1).map(lambda some: Demand(Amounts(), devices=some)),
)


def best_by_trying_everything(groups, asked):
    """The highest sum of affinities, or None if the requests cannot be met."""

    def meets(test, group, one):
        is_named = (one if "ids" in test.attribute else group.name) in test.value.split(",")
        return is_named != (test.operator == "!=")

    def ways(request):
        for group in groups:
            ids = [one for one in group.ids if all(meets(test, group, one) for test in request.constraints)]
            score = sum(test.weight for test in request.affinities if meets(test, group, ""))
            yield from (
                (score, [(group.name, one) for one in some]) for some in combinations(ids, request.count)
            )

    scores = []
    for choice in product(*(list(ways(request)) for _, request in asked)):
        devices = [device for _, devices in choice for device in devices]
        if len(set(devices)) == len(devices):
            scores.append(sum(score for score, _ in choice))
    return max(scores, default=None)


@settings(max_examples=250, deadline=None)
@given(device_groups, tuples(requests(by_model), 4, 1))
@example((GPUS,), (("task", Device(name="gpu")), ("task", ONLY_A), ("task", ONLY_A)))
@example((GPUS,), (("task", Device(name="gpu", count=2)), ("task", ONLY_A)))
def test_the_best_assignment_of_devices_is_found_whenever_there_is_one(groups, asked):
    choice = DeviceChoice(Stock(Inventory(devices=groups)), asked)
    granted = choice.grant()
    assert (choice.affinity() if granted else None) == best_by_trying_everything(groups, asked)
    devices = [(held.name, one) for held in granted for one in held.ids]
    assert len(set(devices)) == (sum(request.count for _, request in asked) if granted else 0)


def test_the_hardest_requests_are_refused_without_trying_every_order():
    groups = tuple(DeviceGroup("acme", "gpu", f"m{n}", ("a",)) for n in range(MAX_DEVICE_GROUPS))
    asked = [Device(name="gpu")] * (MAX_DEVICE_REQUESTS - 2) + [Device(name="acme/gpu/m0")] * 2
    assert DeviceChoice(Stock(Inventory(devices=groups)), [("task", each) for each in asked]).spaces(1) == 0


def grants_until_full(stock, demand):
    for _ in range(MOST):
        if not can_grant(stock, demand):
            return
        grant = grant_from(stock, demand, "seed")
        shared = {
            (stock.inventory.host_networks[p.host_network], p.static)
            for p in demand.ports
            if p.ignore_collision
        }
        items = [item for item in grant.items() if item not in shared]
        assert len(set(items)) == len(items) and not stock.inventory.missing_from(grant)
        assert not any(item in stock.held_in(pool) for pool, item in items)
        yield grant
        stock = stock.holding(grant)


@settings(max_examples=200, deadline=None)
@given(st.lists(inventories, min_size=1, max_size=2), st.lists(demands, min_size=1, max_size=3), st.data())
def test_the_vectors_say_what_each_node_would_grant_one_after_another(kinds, asked, data):
    state = State()

    def join(name):
        state.apply(
            1, [Node(name, Fingerprint(name, Amounts(), inventory=data.draw(st.sampled_from(kinds))), 0)]
        )

    for name in "mno":
        join(name)
    grants, stocks = Grants(state), None
    for step in data.draw(st.lists(st.sampled_from(["commit", "plan", "plan", "rejoin"]), max_size=6)):
        demand, node = data.draw(st.sampled_from(asked)), data.draw(st.sampled_from("mno"))
        if step == "rejoin":
            state.apply(1, [RemoveNode(node)])
            join(node)
        elif step == "commit" and can_grant(state.holdings.of(node), demand):
            grant = grant_from(state.holdings.of(node), demand, "seed")
            alloc = Alloc("a", JobKey("", ""), "", 0, 0, node, Amounts(), "", BelowCount(1), 0, grant=grant)
            state.holdings.claim(alloc, 1)
        if step != "plan" or not stocks:
            grants, stocks = Grants(state), {name: state.holdings.of(name) for name in state.columns.names}
        if step == "plan" and can_grant(stocks[node], demand):
            stocks[node] = stocks[node].holding(grants.grant(demand, node, "seed"))
        for each in asked:
            spaces = grants.spaces(each, MOST)
            assert spaces.clip(max=MOST).tolist() == [
                len(list(grants_until_full(s, each))) for s in stocks.values()
            ]
            for row in range(3):
                assert bool(grants.shortages(each, np.arange(3) == row)) == (spaces[row] == 0)


def test_nodes_are_told_apart_only_by_the_device_attributes_that_are_named():
    state = State()
    for name, memory in zip("mno", ("8 GiB", "40 GiB", "8 GiB"), strict=True):
        gpus = DeviceGroup("acme", "gpu", "x", ("0",), {"serial": name, "memory": memory})
        state.apply(1, [Node(name, Fingerprint(name, Amounts(), inventory=Inventory(devices=(gpus,))), 0)])
    large = Constraint(attribute="16 GiB", operator="<", value="${device.attr.memory}")
    demand = Demand(Amounts(), devices=(("task", Device(name="gpu", constraints=(large,))),))
    assert Grants(state).spaces(demand).tolist() == [0, 1, 0]
    assert len(set(state.holdings.likeness(("devices", frozenset())))) == 1


def test_nodes_that_have_as_much_free_are_told_apart_by_what_is_named():
    inventory, state = Inventory(host_networks={"default": "::1"}, devices=(GPUS,)), State()
    state.apply(1, [Node(name, Fingerprint(name, Amounts(), inventory=inventory), 0) for name in "mn"])
    web = Demand(Amounts(), ports=(Port(label="http", static=80),))
    fussy = Demand(Amounts(), devices=(("task", ONLY_A),))
    other = Device(name="gpu", constraints=(Constraint(attribute="${device.ids}", value="b"),))
    grants = Grants(state)
    grants.grant(web._replace(devices=(("task", other),)), "m", "seed")
    grants.grant(fussy, "n", "seed")
    assert (grants.spaces(web).tolist(), grants.spaces(fussy).tolist()) == ([0, 1], [1, 0])


@pytest.mark.parametrize(
    ("attribute", "operator", "value", "ids"),
    [
        ("attr.memory", "=", "4096 MiB", "abc"),
        ("attr.memory", ">", "4 GB", "abc"),
        ("attr.memory", ">=", "10GiB", ""),
        ("attr.memory", ">", "1 GHz", ""),
        ("attr.memory", ">", "3", ""),
        ("attr.memory", "!=", "4 GHz", "abc"),
        ("attr.clock", "<=", "1.5 GHz", "abc"),
        ("attr.bus", "=", "pci", "abc"),
        ("attr.none", "!=", "x", "abc"),
        ("attr.none", "<", "1", ""),
        ("vendor", "regexp", "^ac", "abc"),
        ("type", "=", "fpga", ""),
        ("ids", "!=", "b", "ac"),
        ("ids", "set_contains", "c, a", "ac"),
        ("ids", "set_contains", "c,d", ""),
        ("ids", "set_contains_any", "c,d", "c"),
    ],
)
def test_a_constraint_picks_devices(attribute, operator, value, ids):
    constraint = rule(Constraint, f"${{device.{attribute}}}", operator, value)
    assert accepted(Device(name="acme/gpu", constraints=(constraint,)), GPUS) == list(ids)


def test_an_affinity_for_an_id_puts_that_device_first_or_last():
    likes = [rule(Affinity, "${device.ids}", "=", one, weight=w) for one, w in (("c", 5), ("a", -50))]
    assert accepted(Device(name="acme/gpu/x", affinities=tuple(likes)), GPUS) == ["c", "b", "a"]


@pytest.mark.parametrize(
    "nonsense",
    [
        {"cores": [1, 1]},
        {"cores": [-1]},
        {"core_mhz": 2**40},
        {"host_networks": {"default": "cores"}},
        {"host_networks": {str(n): "::1" for n in range(17)}},
        {"dynamic_ports": [0, 2**20]},
        {"reserved_ports": [[1, 1]] * 65},
        {"devices": [{"vendor": "a", "type": "b", "name": "c", "ids": ["1", "1"]}]},
        {"devices": [{"vendor": "a", "type": "b", "name": "c", "ids": ["1"]}] * 2},
        {"devices": [{"vendor": "a", "type": "b", "name": "c", "ids": list(map(str, range(1025)))}]},
        {"devices": [{"vendor": "a/b", "type": "b", "name": "c", "ids": ["1"]}]},
    ],
)
def test_a_node_cannot_send_nonsense_for_an_inventory(nonsense):
    with pytest.raises(ValidationError):
        convert(nonsense, Inventory)


def test_a_reserved_port_is_not_said_to_be_taken():
    inventory, state = Inventory(host_networks={"default": "::1"}, reserved_ports=((22, 22),)), State()
    state.apply(1, [Node("n", Fingerprint("n", Amounts(), inventory=inventory), 0)])
    (shortage,) = Grants(state).shortages(
        Demand(Amounts(), (Port(label="ssh", static=22),)), np.array([True])
    )
    assert str(shortage) == "1 with port ssh=22 reserved for the host"
