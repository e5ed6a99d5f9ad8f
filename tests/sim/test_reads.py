"""What clients read is checked against the state itself, at every step of some stormy logs."""

import asyncio
from itertools import product

import pytest
from msgspec.structs import replace

from roust_protocol import queries as q
from roust_protocol.errors import RoustError
from roust_protocol.model.ids import node_id
from roust_protocol.model.job import JobKey
from roust_protocol.views import Roster
from roust_server.log.frames import FrameReader
from roust_server.log.snapshots import restore
from roust_server.queries import pages
from roust_server.queries.answers import answer
from roust_server.queries.freshness import Freshness
from roust_server.state.rollouts import rollout_of
from tests.sim.cluster import OPERATOR
from tests.sim.run import run_seed


@pytest.fixture(scope="module", params=range(6))
def log(request):
    kept = []
    run_seed(request.param, after=lambda sim: kept.extend([sim.first_snapshot, sim.storage.frames]))
    return kept


def replayed(seed, frames):
    state, position = asyncio.run(restore(seed))
    reader = FrameReader(position)
    return state, [decision for frame in frames for decision in reader.take(frame)]


def questions(state):
    yield from (q.GetCluster(), q.ListNodes(), q.ListDrains(), q.ListServers(), q.PageNodes())
    yield from (q.ListNamespaces(), q.GetNamespace("spare"), q.GetAlloc("default", "web.a[0]"))
    for kind in (q.ListJobs, q.PageJobs, q.PageAllocs, q.PageEvaluations, q.PageRollouts):
        yield from (kind("default"), kind("*"))
    yield from (q.GetScheduling(), q.ListNodePools(), q.GetNodePool("edge"))
    for job in ("web", "api", "work", "logs", "setup", "cron", "call"):
        yield from (kind(JobKey("default", job)) for kind in q.AboutJob.__args__)
        yield from (q.PageAllocs("default", job), q.PageEvaluations("default", job))
    for node in ("n1", node_id("n2")):
        yield from (q.GetNode(node), q.ListNodeAllocs(node), q.PageAllocs("*", node=node))
    for alloc in list(state.allocs)[-3:]:
        yield from (q.GetAlloc("*", alloc), q.GetAllocDetail("default", alloc))
    for evaluation in list(state.evaluations)[-3:]:
        yield from (q.GetEvaluation("*", evaluation), q.PageAllocs("*", evaluation=evaluation))
    yield from (q.GetRollout("*", rollout) for rollout in list(state.rollouts)[-3:])


def read(state, query):
    try:
        found = answer(state, query, OPERATOR, 0.0)
    except RoustError as error:
        return type(error)
    return replace(found, index=0) if isinstance(found, Roster) else found


def test_whenever_an_answer_changes_its_waiters_wake_and_its_index_grows(log):
    state, decisions = replayed(*log)
    freshness = Freshness(state)
    for decision in decisions:
        before = [
            (query, read(state, query), freshness.basis(query, OPERATOR.rights)) for query in questions(state)
        ]
        touched = freshness.notice(decision)
        state.apply(decision.moment.index, decision.changes)
        for query, old, basis in before:
            if read(state, query) != old:
                assert not touched.keys().isdisjoint(basis.topics), (query, decision)
                assert freshness.basis(query, OPERATOR.rights).changed_at > basis.changed_at, (
                    query,
                    decision,
                )


def listings(state):
    """Each query, with the place of every row that it should give."""
    allocs = [alloc for alloc in state.allocs.values() if not alloc.purged]
    evaluations = list(state.evaluations.values())
    versions = [version for job in state.jobs.values() for version in job.versions.values()]

    def places(records):
        return [(record.created_index, record.id) for record in records]

    yield q.PageAllocs("*"), places(allocs)
    yield q.PageAllocs("default", "web"), places(a for a in allocs if a.job.id == "web")
    yield q.PageAllocs("default", exited=False), places(a for a in allocs if a.exited_at is None)
    for node in state.nodes:
        yield q.PageAllocs("*", node=node), places(a for a in allocs if a.node == node)
    for each in evaluations:
        yield q.PageAllocs("*", evaluation=each.id), places(a for a in allocs if a.evaluation == each.id)
    yield q.PageEvaluations("default"), places(evaluations)
    yield q.PageEvaluations("default", "api"), places(e for e in evaluations if e.job.id == "api")
    yield q.PageRollouts("*"), [(v.created_index, rollout_of(v)) for v in versions if rollout_of(v)]
    yield q.PageNodes(), [(0, node.id) for node in state.nodes.values()]
    yield q.PageJobs("*"), [(0, key.id) for key in state.jobs]


def walk(state, query):
    ids = []
    while True:
        page = answer(state, query, OPERATOR, 0.0)
        assert len(page.rows) <= query.limit
        ids += (getattr(row, "key", row).id for row in page.rows)
        if not page.next:
            return ids
        query = replace(query, start=page.next)


def test_a_walk_gives_every_row_once_and_in_order(log, monkeypatch):
    monkeypatch.setattr(pages, "MOST_LOOKED_AT", 3)
    state, decisions = replayed(*log)
    for decision in decisions:
        state.apply(decision.moment.index, decision.changes)
        for query, places in listings(state) if state.index % 10 == 0 else ():
            some_id = places[0][1] if places else "f"
            for prefix, limit, reverse in product(
                ("", some_id[:1], some_id[:4]), (1, 2, 1000), (False, True)
            ):
                by_age = [row for _, row in sorted(places)]
                expected = sorted(row for row in by_age if row.startswith(prefix)) if prefix else by_age
                found = walk(state, replace(query, prefix=prefix, limit=limit, reverse=reverse))
                assert found == (expected[::-1] if reverse else expected), (query, prefix, limit, reverse)
