"""The latest changes, as events. Standbys keep them too, so a reader carries on with the next leader."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from roust_protocol import commands
from roust_protocol.model.job import JobKey
from roust_protocol.model.members import Token
from roust_protocol.model.records import Alloc, Evaluation, JobHead, JobVersion, Node
from roust_protocol.queries import MAX_PAGE, EventTopic, ReadEvents
from roust_protocol.views import ClusterEvent, EventPage, EventType
from roust_server.access import may_read_nodes
from roust_server.events import Commanded, Decision, DrainsDue, EvaluationDue, Event
from roust_server.queries.job_views import job_detail, rollout_view
from roust_server.state.changes import RemoveJob, RemoveNode
from roust_server.state.lookup import Scope
from roust_server.state.rollouts import rollout_of
from roust_server.state.state import State

KEPT_EVENTS = 20_000
EVERY_KEY = "*"
_MOST_LOOKED_AT = 5000  # for one page
_SIZE_OF_A_JOB = 20  # in other events, since it comes with its whole specification

Subject = tuple[EventTopic, str]  # a topic, and a key
_Told = JobHead | JobVersion | Node
_Item = Alloc | Evaluation | ClusterEvent  # most are records, made into events only if somebody reads them


class _Entry(NamedTuple):
    at: int  # the decision's index
    items: list[_Item]


class Feed:
    def __init__(self, state: State) -> None:
        self._state = state
        self._entries: deque[_Entry] = deque()
        self._size = 0
        self._complete_after = state.index

    def apply(self, decision: Decision) -> list[Alloc]:
        """As `State.apply`. An event shows what is removed as it was before, and the rest as it is after."""
        state, index = self._state, decision.moment.index
        items: list[_Item] = list(_removals(state, decision))
        reassigned = state.apply(index, decision.changes)
        for change in decision.changes:
            if (type(change) is Alloc and not change.purged) or type(change) is Evaluation:
                items.append(change)
            elif isinstance(change, _Told):
                items += _news(state, decision, change)
        if items:
            self._keep(_Entry(index, items))
        return reassigned

    def subjects_of_latest(self) -> Iterator[Subject]:
        """Those that the last decision had events for."""
        if self._entries and (entry := self._entries[-1]).at == self._state.index:
            for item in entry.items:
                event = _event(item)
                yield from ((event.topic, key) for key in (event.key, *event.other_keys, EVERY_KEY))

    def page(self, read: ReadEvents, asker: Token) -> EventPage:
        """A decision's events are never split between pages."""
        present = self._state.index
        after = present if read.after is None else read.after
        missed = 0 < after < self._complete_after or after > present  # a restore sets the index back
        scope, sees_nodes = Scope(read.namespace, asker.rights), may_read_nodes(asker)
        topics = {topic: set(keys) for topic, keys in read.topics.items()}

        def is_wanted(event: ClusterEvent) -> bool:
            keys = topics.get(event.topic, set()) if topics else {EVERY_KEY}
            if keys.isdisjoint((EVERY_KEY, event.key, *event.other_keys)):
                return False
            if event.topic == "Node":
                return sees_nodes
            return scope.covers(event.namespace) and asker.rights.allow("read-job", event.namespace)

        events: list[ClusterEvent] = []
        size = looked_at = 0
        for entry in islice(self._entries, bisect_right(self._entries, after, key=lambda e: e.at), None):
            if size >= MAX_PAGE or looked_at >= _MOST_LOOKED_AT:
                return EventPage(events, entry.at - 1, missed)
            for event in filter(is_wanted, map(_event, entry.items)):
                events.append(event)
                size += _SIZE_OF_A_JOB if event.job else 1
            looked_at += len(entry.items)
        return EventPage(events, present, missed)

    def _keep(self, entry: _Entry) -> None:
        self._entries.append(entry)
        self._size += len(entry.items)
        while self._size > KEPT_EVENTS and len(self._entries) > 1:  # the latest has yet to wake its readers
            self._complete_after, items = self._entries.popleft()
            self._size -= len(items)


def _event(item: _Item) -> ClusterEvent:
    if isinstance(item, ClusterEvent):
        return item
    index, job = item.modified_index, item.job
    if isinstance(item, Alloc):
        return ClusterEvent(
            index, "Allocation", "AllocationUpdated", item.id, job.namespace, (job.id,), alloc=item
        )
    return ClusterEvent(
        index, "Evaluation", "EvaluationUpdated", item.id, job.namespace, (job.id,), evaluation=item
    )


def _removals(state: State, decision: Decision) -> Iterator[ClusterEvent]:
    index = decision.moment.index
    for change in decision.changes:
        if type(change) is RemoveJob:
            yield _of_job(state, index, "JobDeregistered", change.job)
        elif type(change) is RemoveNode:
            yield _of_node(index, "NodeDeregistration", state.nodes[change.node])


def _news(state: State, decision: Decision, change: _Told) -> Iterator[ClusterEvent]:
    index = decision.moment.index
    match change:
        case Node():
            yield _of_node(index, _type_for_node(decision.event), change)
        case JobHead() if not isinstance(decision.event, EvaluationDue):  # which only notes that it finished
            yield _of_job(state, index, "JobDeregistered" if change.stopped else "JobRegistered", change.key)
        case JobVersion() if rollout_of(change):
            rollout = rollout_view(state.jobs[change.spec.key], change)
            about = rollout.id, rollout.job.namespace, (rollout.job.id,)
            yield ClusterEvent(index, "Deployment", "DeploymentStatusUpdate", *about, rollout=rollout)


def _type_for_node(event: Event) -> EventType:
    match event:
        case Commanded(command=commands.SetEligibility()):
            return "NodeEligibility"
        case Commanded(command=commands.DrainNode() | commands.CancelDrain()) | DrainsDue():
            return "NodeDrain"
    return "NodeRegistration"


def _of_job(state: State, index: int, kind: EventType, key: JobKey) -> ClusterEvent:
    detail = job_detail(job := state.jobs[key], job.current, state.relations)
    return ClusterEvent(index, "Job", kind, key.id, key.namespace, job=detail)


def _of_node(index: int, kind: EventType, node: Node) -> ClusterEvent:
    return ClusterEvent(index, "Node", kind, node.id, other_keys=(node.name,), node=node)
