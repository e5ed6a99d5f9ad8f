"""Bounded listings. A page's token is the place of its first row, so it outlives that row and the leader."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from roust_protocol.errors import Refused, quoted
from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Alloc, Evaluation, Node
from roust_protocol.model.rights import EVERY_NAMESPACE, Rights
from roust_protocol.queries import PageAllocs, Paged, PageEvaluations, PageJobs, PageNodes, PageRollouts
from roust_protocol.views import AllocPage, JobView, Page, Rollout
from roust_server.queries.job_views import job_view, rollout_view
from roust_server.state.catalogue import Catalogue, Place, ordered
from roust_server.state.lookup import Scope, find_node
from roust_server.state.state import State

Row = TypeVar("Row")
Part = TypeVar("Part", int, str)  # of an order: an index, or a namespace

MOST_LOOKED_AT = 10_000  # for one page
_ALL_TIME = range(2**63)
_LAST_CHARACTER = chr(0x10FFFF)


class _Sorted(Protocol):
    def irange(self, minimum: str, maximum: str, /, *, reverse: bool) -> Iterator[str]: ...


def jobs(state: State, query: PageJobs, rights: Rights) -> Page[JobView]:
    first_namespace, _, first_id = query.start.partition(".")
    if query.start and not first_id:
        raise _no_such_start(query)
    covered = filter(Scope(query.namespace, rights, "list-jobs").covers, state.job_ids)
    places = (
        (namespace, job)
        for namespace in ordered(covered, first_namespace or None, query.reverse)
        for job in _within(state.job_ids[namespace], query, first_id if namespace == first_namespace else "")
    )
    page = _page(query, places, lambda namespace, job: state.jobs[JobKey(namespace, job)])
    return Page([job_view(job, state.relations) for job in page.rows], page.next)


def nodes(state: State, query: PageNodes) -> Page[Node]:
    start = _start(query)
    places = ((0, node) for node in _within(state.node_names, query, start[1] if start else ""))
    return _page(query, places, lambda _, node: state.nodes[state.node_names[node]])


def allocs(state: State, query: PageAllocs, rights: Rights) -> AllocPage:
    scope, node = Scope(query.namespace, rights), query.node and find_node(state, query.node, 1).name

    def if_wanted(_: int, alloc_id: str) -> Alloc | None:
        alloc = state.allocs[alloc_id]
        is_wanted = (
            not alloc.purged
            and (query.exited or alloc.exited_at is None)
            and node in ("", alloc.node)
            and query.evaluation in ("", alloc.evaluation)
            and query.job in ("", alloc.job.id)
            and scope.covers(alloc.job.namespace)
        )
        return alloc if is_wanted else None

    page = _page(query, _alloc_places(state, query, scope, node), if_wanted)
    keys = dict.fromkeys(alloc.job for alloc in page.rows)
    return AllocPage(page.rows, page.next, [(key, state.jobs[key].spec.type) for key in keys])


def evaluations(state: State, query: PageEvaluations, rights: Rights) -> Page[Evaluation]:
    scope = Scope(query.namespace, rights)

    def if_wanted(_: int, evaluation_id: str) -> Evaluation | None:
        found = state.evaluations[evaluation_id]
        return found if query.job in ("", found.job.id) and scope.covers(found.job.namespace) else None

    return _page(query, _places(state.evaluation_catalogue, query, scope, job_named_in(query)), if_wanted)


def rollouts(state: State, query: PageRollouts, rights: Rights) -> Page[Rollout]:
    scope = Scope(query.namespace, rights)
    page = _page(
        query,
        _places(state.rollout_catalogue, query, scope, None),
        lambda _, rollout: (
            version if scope.covers((version := state.rollouts[rollout]).spec.namespace) else None
        ),
    )
    return Page([rollout_view(state.jobs[version.spec.key], version) for version in page.rows], page.next)


def job_named_in(query: PageAllocs | PageEvaluations) -> JobKey | None:
    return JobKey(query.namespace, query.job) if query.job and query.namespace != EVERY_NAMESPACE else None


def _alloc_places(state: State, query: PageAllocs, scope: Scope, node: str) -> Iterable[Place]:
    """From the narrowest index that holds all that the query wants."""
    if node:
        held = [*state.on_node(node), *(state.exited_on(node) if query.exited else ())]
        places = (
            (0 if query.prefix else a.created_index, a.id) for a in held if a.id.startswith(query.prefix)
        )
        return ordered(places, _start(query), query.reverse)
    if not query.evaluation:
        return _places(state.alloc_catalogue, query, scope, job_named_in(query))
    if (evaluation := state.evaluations.get(query.evaluation)) is None:
        return ()
    span = range(evaluation.created_index, evaluation.modified_index + 1)
    return _places(state.alloc_catalogue, query, scope, evaluation.job, span)


def _places(
    catalogue: Catalogue, query: Paged, scope: Scope, job: JobKey | None, span: range = _ALL_TIME
) -> Iterable[Place]:
    start = _start(query)
    if query.prefix:
        return (
            (0, found) for found in catalogue.by_id(query.prefix, start[1] if start else None, query.reverse)
        )
    if job:
        return catalogue.of_job(job, span, start, query.reverse)
    return catalogue.of_namespaces(filter(scope.covers, catalogue.namespaces()), start, query.reverse)


def _within(ids: _Sorted, query: Paged, start: str) -> Iterator[str]:
    lowest, highest = query.prefix, query.prefix + _LAST_CHARACTER
    if query.reverse:
        return ids.irange(lowest, min(highest, start or highest), reverse=True)
    return ids.irange(max(lowest, start), highest, reverse=False)


def _start(query: Paged) -> Place | None:
    if not query.start:
        return None
    if place := re.fullmatch(r"([0-9]{1,19})\.(.+)", query.start):
        return int(place[1]), place[2]
    raise _no_such_start(query)


def _no_such_start(query: Paged) -> Refused:
    return Refused(f"no page starts at {quoted(query.start)}; give the token that came with the page before")


def _page(
    query: Paged, places: Iterable[tuple[Part, str]], if_wanted: Callable[[Part, str], Row | None]
) -> Page[Row]:
    rows: list[Row] = []
    for looked_at, (part, name) in enumerate(places):
        row = if_wanted(part, name)
        if looked_at == MOST_LOOKED_AT or (row is not None and len(rows) == query.limit):
            return Page(rows, f"{part}.{name}")
        if row is not None:
            rows.append(row)
    return Page(rows)
