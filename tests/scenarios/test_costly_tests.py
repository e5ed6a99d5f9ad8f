"""A regexp over many different values is tried in steps, between the leader's other work."""

import pytest

from roust import Constraint
from roust_protocol.model.records import Alloc
from roust_server.scheduler import feasibility
from tests.sim.jobs import service

NODES = [f"n{number}" for number in range(12)]


@pytest.fixture
def tried(sim, monkeypatch):
    """The state's index at each trial of a value. A step has room for one."""
    indexes, holds = [], feasibility.holds
    monkeypatch.setattr(feasibility, "_CHARACTERS_IN_A_STEP", 1)
    monkeypatch.setattr(feasibility, "holds", lambda *test: indexes.append(sim.truth.index) or holds(*test))
    sim.join(*NODES)
    return indexes


def picky(pattern="^n11$", **options):
    test = Constraint(attribute="${node.unique.name}", operator="regexp", value=pattern)
    return service("picky", constraints=(test,), **options)


def test_another_job_is_placed_meanwhile(sim, tried):
    sim.operator.spawn(sim.async_client.run_job(picky()))
    sim.client.run_job(service("plain"))
    sim.settle()
    changes = (change for _, decision, _ in sim.promises.history for change in decision.changes)
    assert next(change.job.id for change in changes if isinstance(change, Alloc)) == "plain"
    assert [alloc.node for alloc in sim.allocs("picky")] == ["n11"]
    assert len(tried) == len(NODES) and len(set(tried)) > 1


def test_a_plan_waits_for_the_last_step(sim, tried):
    assert [move.to for move in sim.client.plan(picky()).moves] == ["n11"]


def test_a_blocked_job_gets_a_node_that_joins_under_a_new_leader(sim, tried):
    sim.client.run_job(picky("^late$"))
    sim.settle()
    sim.kill(sim.leader)
    sim.join("late")
    sim.settle()
    assert [alloc.node for alloc in sim.allocs("picky")] == ["late"]
