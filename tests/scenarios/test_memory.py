"""A server holds one state at a time, and one copy of what its records have in common."""

import contextlib

import pytest
from msgspec.structs import replace

from roust_server import election
from roust_server.log.replica import Replica
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import service


@pytest.fixture
def replicas(monkeypatch):
    """Those of server-1 and server-2."""
    made = []
    monkeypatch.setattr(election, "Replica", lambda store: made.append(Replica(store)) or made[-1])
    return made


@pytest.fixture
def sim(replicas):
    with contextlib.closing(Sim(settings=replace(SETTINGS, snapshot_after=10_000))) as sim:
        sim.join("n1")
        sim.client.run_job(service("web", 3))
        sim.settle()
        yield sim


def leave_behind(sim, server):
    """Until the part of the log that it needs has been trimmed."""
    sim.freeze(server)
    end = len(sim.storage.frames)
    sim.run_until(lambda: sim.storage.trimmed > end + 1)
    sim.thaw(server)
    sim.run_for(5)


def check_shared(state):
    allocs = list(state.allocs.values())
    assert len(allocs) == 3 and all(key is alloc.id for key, alloc in state.allocs.items())
    for field in ("job", "group", "node", "claim", "evaluation"):
        assert len({id(getattr(alloc, field)) for alloc in allocs}) == 1, field
    assert len({id(alloc.progress.tasks["main"].events[-1].message) for alloc in allocs}) == 1


def test_allocs_share_their_values_whether_decided_followed_or_loaded(sim, replicas):
    for replica in replicas:
        check_shared(replica.state)
    standby = 1 - sim.servers.index(sim.leader)
    followed = replicas[standby].state
    leave_behind(sim, sim.servers[standby])
    assert replicas[standby].state is not followed
    check_shared(replicas[standby].state)


@pytest.mark.parametrize("leads", [True, False], ids=["deposed", "left behind"])
def test_a_state_that_is_given_up_is_emptied_whatever_still_refers_to_it(sim, replicas, leads):
    number = next(n for n, server in enumerate(sim.servers) if (server == sim.leader) == leads)
    old = replicas[number].state
    assert len(old.allocs) == 3
    leave_behind(sim, sim.servers[number])
    assert not old.allocs and not old.jobs and len(replicas[number].state.allocs) == 3
