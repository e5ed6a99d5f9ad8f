"""A node tells a recovering cluster things that no operator asked for."""

import pytest
from msgspec.msgpack import encode
from msgspec.structs import replace

from roust_protocol import subjects
from roust_protocol.model.progress import Progress, TaskState
from roust_protocol.model.stamps import Stamp
from roust_protocol.node_messages import Recollection, Remembered, RememberedGroup
from roust_server.leader.recollections import MAX_PAGES
from tests.sim.jobs import group, service

LOST = Stamp("cluster-1", 0, 1, 10**6, "lost")
RUNNING = Progress(1, {"main": TaskState("running")})


@pytest.fixture
def sim(sim):
    """The test speaks for n2."""
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.join("n2")
    sim.settle()
    sim.kill("n2")
    sim.restore(sim.client.backup())
    sim.run_for(5)
    return sim


def numbered(number):
    return f"{number:036}"


def tell(sim, job, alloc=None, assigned=LOST, **page):
    groups = [RememberedGroup(job, 0, [Remembered(alloc or numbered(1), 0, assigned, RUNNING)])]
    told = Recollection(sim.machines["n2"].fingerprint, sim.truth.cluster.incarnation, "", groups)
    sim.network.send(sim.network.links["n2"], subjects.from_node("n2"), encode(replace(told, **page)), "")
    sim.run_for(0.1)


def listed(sim):
    return [view.key.id for view in sim.client.jobs()]


def test_what_a_node_made_up_is_never_started(sim):
    tell(sim, service("made-up", 5))
    sim.client.resume()
    sim.settle()
    assert listed(sim) == ["made-up", "web"] and not sim.ever_ran("made-up")


@pytest.mark.parametrize(
    "job", [service("no spaces"), service("x", -1), replace(service("x"), groups=(group("a"), group("b")))]
)
def test_an_invalid_job_is_not_adopted(sim, job):
    tell(sim, job)
    assert listed(sim) == ["web"] and sim.truth.has_rejoined("n2")


def test_an_alloc_cannot_claim_to_be_of_this_incarnation(sim):
    tell(sim, service("x"), assigned=replace(LOST, incarnation=sim.truth.cluster.incarnation))
    assert listed(sim) == ["web"]


def test_a_node_cannot_speak_for_the_alloc_of_another(sim):
    (alloc,) = sim.allocs("web")
    tell(sim, service("web", env={"RELEASE": 2}), alloc.id)
    assert sim.allocs("web") == [alloc] and not sim.client.job("web").held


def test_nor_for_one_that_it_has_just_displaced(sim):
    (alloc,) = sim.allocs("web")
    usurper = RememberedGroup(service("web"), 0, [Remembered(numbered(1), 0, LOST, RUNNING)])
    changed = RememberedGroup(service("web", 2), 1, [Remembered(alloc.id, 0, LOST, RUNNING)])
    tell(sim, service("web"), groups=[usurper, changed])
    assert sim.truth.allocs[alloc.id].version == 0


def test_a_node_is_adopted_once_even_if_it_is_removed(sim):
    tell(sim, service("first"))
    tell(sim, service("second"), numbered(2), after=numbered(1))
    sim.client.purge_node("n2")
    tell(sim, service("third"), numbered(2), after=numbered(1))
    assert listed(sim) == ["first", "web"]


@pytest.mark.parametrize("page", [{"incarnation": 1}, {"after": numbered(0)}])
def test_a_page_that_was_not_asked_for_is_dropped(sim, page):
    tell(sim, service("x"), **page)
    assert listed(sim) == ["web"] and not sim.truth.has_rejoined("n2")


def test_a_node_cannot_go_on_telling_for_ever(sim):
    for number in range(1, MAX_PAGES + 10):
        tell(sim, service("x"), numbered(number), after=numbered(number - 1) * (number > 1), last=False)
    assert len(sim.allocs("x")) == MAX_PAGES
