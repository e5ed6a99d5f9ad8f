"""Taking in one page of what a node remembers. Each node gets to tell an incarnation once."""

from collections.abc import Iterator

from msgspec.structs import replace

from roust_protocol.model.job import JobKey
from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Alloc, Rejoining
from roust_protocol.node_messages import Remembered
from roust_protocol.reasons import Vanished, YetToRejoin
from roust_server.controllers.adoption import Adoption
from roust_server.controllers.drains import with_drain_complete
from roust_server.controllers.nodes import reconnected, with_fingerprint, with_status
from roust_server.controllers.reports import stored, with_progress
from roust_server.events import Moment, NodeRecalled
from roust_server.state.changes import Change, RemoveDrain
from roust_server.state.state import State

_NEVER_HAD = Progress(revision=1)


def take_in(state: State, page: NodeRecalled, moment: Moment) -> list[Change]:
    """The node stays `rejoining` until its next Hello, which shows whether it has leftovers."""
    before = state.lineage.rejoinings.get(page.node, Rejoining(page.node))
    node = with_fingerprint(state, page.node, page.fingerprint, moment.now)
    known = {alloc.id: alloc for alloc in _accounted_for(state, page, before.through, moment.now)}
    adoptions: dict[JobKey, Adoption] = {}
    ids, allocs = moment.ids(), dict(known)
    for group in page.groups:
        if (key := group.job.key) not in adoptions:
            adoptions[key] = Adoption(state, key, node, allocs, ids, moment.now)
        for remembered in group.allocs:
            adoptions[key].consider(group, remembered)
    if node.status != "rejoining":
        node = with_status(node, "rejoining", YetToRejoin(), moment.now)
    # It was given work after the drain that we know of, so that drain had ended.
    was_given_work = any(alloc_id not in state.allocs for alloc_id in allocs)
    drain_ended = was_given_work and page.node in state.drains and state.cluster.recovering
    return [
        with_drain_complete(node, moment.now) if drain_ended else node,
        Rejoining(page.node, before.pages + 1, page.through, page.last),
        *(change for adoption in adoptions.values() for change in adoption.job_changes()),
        *map(stored, allocs.values()),
        *([RemoveDrain(page.node)] if drain_ended else []),
    ]


def _accounted_for(state: State, page: NodeRecalled, after: str, now: float) -> Iterator[Alloc]:
    """The allocs that we have on the node, and that the page should list."""
    listed = {alloc.id: alloc for group in page.groups for alloc in group.allocs}
    for alloc in state.on_node(page.node):
        if after < alloc.id and (page.last or alloc.id <= page.through):
            yield _as_remembered(state, reconnected(alloc), listed.get(alloc.id), now)


def _as_remembered(state: State, alloc: Alloc, remembered: Remembered | None, now: float) -> Alloc:
    if remembered is None or remembered.stopping:
        alloc = replace(alloc, stopped_because=alloc.stopped_because or Vanished(alloc.node), asked=())
    elif not state.has_seen(remembered.assigned):  # what an operator had asked for has been done since
        alloc = replace(alloc, asked=())
    return with_progress(alloc, remembered.progress if remembered else _NEVER_HAD, now)
