"""Vetting what a node says that it remembers. Nodes are trusted less than operators."""

import structlog

from roust_protocol.errors import SpecError
from roust_protocol.model.records import Cluster, Rejoining
from roust_protocol.model.validation import check_job
from roust_protocol.node_messages import MAX_REPORTS, Recollection, RememberedGroup
from roust_server.events import NodeRecalled
from roust_server.state.state import State

log = structlog.get_logger()

MAX_PAGES = 100


def vetted(state: State, node: str, page: Recollection) -> NodeRecalled | None:
    """None unless it is the page that was asked for."""
    so_far = state.lineage.rejoinings.get(node, Rejoining(node))
    ids = [alloc.id for group in page.groups for alloc in group.allocs]
    if (page.incarnation, page.after) != (state.cluster.incarnation, so_far.through):
        return None
    if len(ids) > MAX_REPORTS or len(set(ids)) < len(ids) or any(key <= page.after for key in ids):
        return None
    groups = [group for group in page.groups if _is_credible(state.cluster, node, group)]
    last = page.last or so_far.pages + 1 >= MAX_PAGES
    return NodeRecalled(node, page.fingerprint, groups, max(ids, default=page.after), last)


def _is_credible(cluster: Cluster, node: str, group: RememberedGroup) -> bool:
    try:
        check_job(group.job)
    except SpecError as error:
        log.warning("not adopting allocs of an invalid job", node=node, cause=str(error)[:200])
        return False
    # A later stamp would outrank whatever has been placed since.
    now = cluster.id, cluster.incarnation
    return len(group.job.groups) == 1 and all(
        (alloc.assigned.cluster, alloc.assigned.incarnation) < now for alloc in group.allocs
    )
