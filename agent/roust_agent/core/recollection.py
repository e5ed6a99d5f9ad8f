"""Telling a recovering cluster what the node remembers, a page at a time."""

from msgspec.msgpack import encode

from roust_agent.core.alloc import AllocRun
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import MAX_REPORTS, Recall, Recollection, Remembered, RememberedGroup

PAGE_BYTES = 2**20  # a page may exceed this by one alloc and its job


def recollect(fingerprint: Fingerprint, allocs: dict[str, AllocRun], recall: Recall) -> Recollection:
    untold = sorted(key for key in allocs if key > recall.after)
    groups: dict[tuple[int, bytes], RememberedGroup] = {}  # a version's number alone may have been reused
    size = told = 0
    for key in untold[:MAX_REPORTS]:
        if size >= PAGE_BYTES:
            break
        assignment, remembered = allocs[key].assignment, _remembered(allocs[key])
        spec = assignment.version, encode(assignment.job)
        if spec not in groups:
            groups[spec] = RememberedGroup(assignment.job, assignment.version, [])
            size += len(spec[1])
        groups[spec].allocs.append(remembered)
        size, told = size + len(encode(remembered)), told + 1
    last = told == len(untold)
    return Recollection(fingerprint, recall.stamp.incarnation, recall.after, list(groups.values()), last)


def _remembered(alloc: AllocRun) -> Remembered:
    has_failed = any(run.state.ending == "failed" for run in alloc.tasks.values())  # which stops its siblings
    stopping = bool(alloc.stop_reason) and not has_failed
    given = alloc.assignment
    return Remembered(given.id, given.index, alloc.assigned, alloc.progress, stopping, given.grant)
