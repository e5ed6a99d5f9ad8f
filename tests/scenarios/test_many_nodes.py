"""System jobs on more nodes than the simulator has agents for: the real core and agenda, with no bus."""

from itertools import count

import pytest

from roust_protocol.commands import RunJob
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Alloc, Fingerprint
from roust_server.decide import decide
from roust_server.events import Commanded, EvaluationDue, Moment, NodeFellSilent, NodeGreeted
from roust_server.leader.agenda import Agenda
from roust_server.settings import Settings
from roust_server.state.state import State
from tests.sim.jobs import service, system

JOBS = 10
BURSTS = 4  # in which the leader hears of the nodes


class Core:
    def __init__(self, slice_size):
        self.state, self.decisions, self._requests = State(), [], count()
        self._agenda = Agenda(self.state, Settings(slice=slice_size), now=0.0)

    def take(self, event):
        index = self.state.index + 1
        decision = decide(self.state, event, Moment(index, 0.0, b"%d" % index))
        if decision.changes:
            self.state.apply(index, decision.changes)
        self._agenda.notice(decision)
        self.decisions.append(decision)

    def run_job(self, job):
        self.take(Commanded("operator", str(next(self._requests)), RunJob(job)))

    def join(self, node):
        self.take(
            NodeGreeted(node, Fingerprint(node, Amounts(4000, 4096, 100_000), drivers=("raw_exec",)), {}, ())
        )

    def work(self, until=lambda: False):
        """Returns the looks that it took."""
        before = len(self.decisions)
        while not until() and (event := self._agenda.next_event(0.0)):
            self.take(event)
        return [d for d in self.decisions[before:] if isinstance(d.event, EvaluationDue)]


@pytest.mark.parametrize(
    ("size", "slice_size"), [(400, 40), pytest.param(5000, 1000, marks=pytest.mark.slow)]
)
def test_nodes_that_join_and_vanish_together_make_a_handful_of_evaluations(size, slice_size):
    core, nodes = Core(slice_size), [f"node-{number}" for number in range(size)]
    state, jobs = core.state, [system(f"agent-{number}") for number in range(JOBS)]
    for job in jobs:
        core.run_job(job)
    looks = core.work()

    for burst in range(BURSTS):
        for node in nodes[burst::BURSTS]:
            core.join(node)
        core.run_job(small := service(f"small-{burst}"))
        ahead = core.work(until=lambda key=small.key: state.jobs[key].allocs)
        assert len(ahead) <= JOBS + 1  # a slice of each at most
        assert sum(len(state.jobs[job.key].allocs) for job in jobs) < JOBS * len(state.nodes)
        looks += ahead + core.work()
    for job in jobs:
        assert sorted(alloc.node for alloc in state.jobs[job.key].allocs.values()) == sorted(nodes)

    for node in nodes:
        core.take(NodeFellSilent(node, 0.0))
    looks += core.work()
    assert all(len(state.jobs[job.key].evaluations) <= BURSTS + 1 for job in jobs)
    assert len(looks) <= JOBS * (2 * size // slice_size + 2 * BURSTS + 4)
    assert max(sum(isinstance(change, Alloc) for change in look.changes) for look in looks) == slice_size
    assert not any(allocs.filled for job in jobs for allocs in state.jobs[job.key].groups.values())
