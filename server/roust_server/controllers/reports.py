"""What nodes report about their allocs."""

from msgspec.structs import replace

from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Alloc
from roust_server.events import NodeReported
from roust_server.state.changes import Change, RemoveAlloc
from roust_server.state.sharing import share_progress
from roust_server.state.state import State


def take_reports(state: State, event: NodeReported, now: float) -> list[Change]:
    changes = []
    for alloc_id, progress in event.reports.items():
        alloc = state.allocs.get(alloc_id)
        if (
            alloc
            and alloc.node == event.node
            and (updated := with_progress(alloc, progress, now)) is not alloc
        ):
            changes.append(stored(updated))
    return changes


def with_progress(alloc: Alloc, progress: Progress, now: float) -> Alloc:
    """The alloc itself, if the report is no news."""
    if alloc.exited_at is not None or (progress.revision <= alloc.progress.revision and not progress.exited):
        return alloc
    share_progress(progress)
    if alloc.stopped_because:  # its tasks end because we said so, which tells nothing of its health
        progress = replace(progress, healthy=alloc.progress.healthy)
    # A lost alloc stays lost, unless it turns out to have succeeded before anything replaced it.
    stays_lost = alloc.status == "lost" and (bool(alloc.next) or not progress.succeeded)
    return replace(
        alloc,
        progress=progress,
        status="lost" if stays_lost else progress.status,
        asked=tuple(a for a in alloc.asked if a.kind == "stop" or not progress.exited),
        actions=tuple(a for a in alloc.actions if a.serial > progress.obeyed and not progress.exited),
        exited_at=now if progress.exited else None,
    )


def stored(alloc: Alloc) -> Change:
    """A purged job's alloc was kept only for its claim."""
    gone = alloc.purged and alloc.exited_at is not None
    return RemoveAlloc(alloc.job, alloc.node, alloc.id) if gone else alloc
