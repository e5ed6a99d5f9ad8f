"""Garbage collection. Nothing goes that a later decision could need."""

from collections.abc import Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from roust_protocol.model.records import Alloc
from roust_server.events import CollectionDue
from roust_server.state.changes import (
    Change,
    RemoveAlloc,
    RemoveEvaluation,
    RemoveJob,
    RemoveMember,
    RemoveNode,
    RemoveReceipt,
    RemoveRuling,
    RemoveVersion,
)
from roust_server.state.job_state import JobState
from roust_server.state.members import Members
from roust_server.state.state import State

KEPT_VERSIONS = 6


def begin(state: State, now: float) -> list[Change]:
    """It is noted in the state, so that the next leader would finish it."""
    return [replace(state.cluster, collecting=now)]


def collect(state: State, due: CollectionDue) -> list[Change]:
    if due.job is None:
        return list(islice(_cluster_garbage(state, due), due.slice))
    job = state.jobs.get(due.job)
    return list(islice(_job_garbage(state, job, due), due.slice)) if job else []


def _cluster_garbage(state: State, due: CollectionDue) -> Iterator[Change]:
    for receipt in takewhile(lambda r: r.at < due.receipts_before, state.receipts.values()):
        yield RemoveReceipt(receipt.actor, receipt.request)
    for node in state.nodes.values():
        long_down = node.status == "down" and _is_due(state, node.status_at, due.nodes_before)
        if (
            long_down
            and node.name not in state.drains
            and all(a.stopped_because for a in state.on_node(node.name))
        ):
            yield RemoveNode(node.name)
    for alloc in state.stranded():
        if alloc.purged:
            yield RemoveAlloc(alloc.job, alloc.node, alloc.id)
    for ruling in state.lineage.rulings.values():
        if ruling.job not in state.jobs and ruling.at < due.nodes_before:
            yield RemoveRuling(ruling.job)
    yield from _expired_members(state.members, due.nodes_before)


def _expired_members(members: Members, before: float) -> Iterator[RemoveMember]:
    """Long after they expired, since it is the bus's clock that turns them away, and not ours."""
    for token in members.tokens.values():
        if token.has_expired(before):
            yield RemoveMember("tokens", token.id)
    for enrolment in members.enrolments.values():
        if enrolment.key and enrolment.expires_at < before:
            yield RemoveMember("enrolments", enrolment.node)
    for revocation in members.revocations.values():
        if revocation.until is not None and revocation.until < before:
            yield RemoveMember("revocations", revocation.key)


def _job_garbage(state: State, job: JobState, due: CollectionDue) -> Iterator[Change]:
    head = job.head
    long_over = job.is_over and _is_due(state, head.finished_at, due.jobs_before)
    is_needed = state.relations.is_awaited(head.key)  # by another job's `after`
    if (
        long_over
        and not is_needed
        and all(_ended_at(state, alloc) is not None for alloc in job.allocs.values())
    ):
        yield RemoveJob(head.key)
        return
    for alloc in job.allocs.values():
        if _is_due(state, _ended_at(state, alloc), due.allocs_before) and not _holds_a_slot(alloc):
            yield RemoveAlloc(alloc.job, alloc.node, alloc.id)
    for evaluation in job.evaluations.values():
        if _is_due(state, evaluation.closed_at, due.allocs_before):
            yield RemoveEvaluation(head.key, evaluation.id)
    in_use = {version for _, version, _ in job.census}
    for version in job.versions:
        if version <= head.version - KEPT_VERSIONS and version not in in_use:
            yield RemoveVersion(head.key, version)


def _is_due(state: State, ended_at: float | None, before: float) -> bool:
    return ended_at is not None and ended_at < max(before, state.cluster.collecting or before)


def _ended_at(state: State, alloc: Alloc) -> float | None:
    """An exit that was never confirmed is waited for as long as the node is known."""
    return alloc.exited_at if alloc.exited_at is not None or alloc.node in state.nodes else alloc.cut_off_at


def _holds_a_slot(alloc: Alloc) -> bool:
    """Without its record, finished work would run again and a missing alloc would go uncounted."""
    if alloc.next:
        return not alloc.stopped_because
    return not alloc.dismissed or alloc.progress.succeeded
