"""On a quiet cluster, a plan says what running the job then does."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from roust import Affinity, Alloc, Constraint, Inventory, Job, Network, Port, Spread, Update
from roust_protocol.reasons import Preempted
from tests.sim.jobs import group, task

_RACK = "${meta.rack}"
_RULES = [
    *[{}] * 3,
    {"constraints": (Constraint(attribute=_RACK, operator="!=", value="r1"),)},
    {"constraints": (Constraint(operator="distinct_hosts"),)},
    {"networks": (Network(static_ports=(Port(label="http", static=80),)),)},
    {"networks": (Network(dynamic_ports=(Port(label="http"),)),)},
    {"affinities": (Affinity(attribute=_RACK, value="r1"),)},
    {"spreads": (Spread(attribute=_RACK),)},
]
_TYPES = {"web": "service", "api": "service", "etl": "batch", "logs": "system"}
_PRIORITIES = {"web": 70, "api": 30, "etl": 20, "logs": 90}


def some_group(rng, name, kind):
    options = {"count": rng.randint(1, 5)} | rng.choice(_RULES)
    if kind == "system":
        options = rng.choice(_RULES[:4] + _RULES[5:7])
    elif kind == "service":
        options["update"] = Update(min_healthy_time=1)
    return group(name, tasks=(task(memory=rng.choice([100, 200, 400])),), **options)


def next_version(rng, name, old):
    kind = _TYPES[name]
    if old is None:
        return Job(id=name, type=kind, priority=_PRIORITIES[name], groups=(some_group(rng, "a", kind),))
    (first,), others = old.groups[:1], old.groups[1:]
    (main,) = first.tasks
    return replace(
        old,
        groups=rng.choice(
            [
                (some_group(rng, "a", kind), *others),
                (replace(first, tasks=(replace(main, env={"V": str(rng.random())}),)), *others),
                (replace(first, tasks=(replace(main, kill_timeout=main.kill_timeout + 1),)), *others),
                (replace(first, count=1 if kind == "system" else rng.randint(0, 6)), *others),
                (first,) if others else (first, some_group(rng, "b", kind)),
            ]
        ),
    )


def meant_to_run(sim):
    return {key: alloc for key, alloc in sim.truth.allocs.items() if alloc.live and not alloc.stopped_because}


def what_happened(sim, job, before):
    """The job's allocs that came, went and changed version; and those of others that were preempted."""
    after, known = meant_to_run(sim), sim.truth.allocs
    came = Counter((a.group, a.node) for key, a in after.items() if a.job == job and key not in before)
    went = {key for key, alloc in before.items() if alloc.job == job and key not in after}
    updated = {key for key in before.keys() & after.keys() if before[key].version != after[key].version}
    others = (key for key, alloc in before.items() if alloc.job != job)
    return came, went, updated, {key for key in others if isinstance(known[key].stopped_because, Preempted)}


def what_was_foreseen(plan):
    return (
        Counter((move.group.name, move.to) for move in plan.moves if move.to),
        {move.alloc for move in plan.moves if move.action in ("replace", "stop")},
        {move.alloc for move in plan.moves if move.action == "update"},
        {move.alloc for move in plan.preemptions},
    )


def exits_raced(sim, since):
    """Allocs were stopping on two nodes at once. Which is the first to have room decides where others go."""
    stopping = {}
    for at, decision, _ in sim.promises.history:
        for alloc in decision.changes if at >= since else ():
            if isinstance(alloc, Alloc):
                stopping[alloc.id] = alloc.live and alloc.stopped_because and alloc.node
        if len(set(filter(None, stopping.values()))) > 1:
            return True
    return False


def gist(waits):
    """The amounts in a wait for room are those of the last look."""
    return [(type(wait), wait.group, getattr(wait, "missing", None)) for wait in waits]


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_foresees_what_running_the_job_does(sim, seed):
    rng, stored = random.Random(seed), {}
    for number in range(4):
        inventory = Inventory(host_networks={"default": f"10.0.0.{number}"})
        memory, meta = rng.choice([700, 1000, 1500]), {"rack": f"r{number % 3}"}
        sim.join(f"n{number}", memory=memory, meta=meta, inventory=inventory)
    sim.client.configure_scheduling(preempts={"service": True})
    for _ in range(10):
        name = rng.choice(list(_TYPES))
        job = stored[name] = next_version(rng, name, stored.get(name))
        began, before, plan = sim.now, meant_to_run(sim), sim.client.plan(job)
        outcome = sim.client.run_job(job, check_index=plan.check_index)
        sim.settle(quiet=35 if "logs" in stored else 12)

        foreseen, happened = what_was_foreseen(plan), what_happened(sim, job.key, before)
        assert foreseen[1:] == happened[1:]
        assert foreseen[0] == happened[0] or exits_raced(sim, began)
        assert (plan.version, plan.caveats) == (outcome.version, [])
        assert gist(plan.waits) == gist(sim.waits(name))
        running = Counter(alloc.group for alloc in meant_to_run(sim).values() if alloc.job == job.key)
        assert running == Counter(
            {n: g.place + g.update + g.replace + g.keep for n, g in plan.groups.items()}
        )
