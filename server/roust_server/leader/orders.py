"""Wording a node's desired state. Nodes that run the same group share one copy of its specification."""

from collections.abc import Iterable

from msgspec.structs import replace

from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Alloc
from roust_protocol.node_messages import Wanted, WantedGroup
from roust_protocol.reasons import Migrating, Replaces
from roust_server.state.lookup import find_group
from roust_server.state.state import State

_SpecKey = tuple[JobKey, int, str]  # a job, a version and a group


class Orders:
    """Good for one round."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._specs: dict[_SpecKey, Job] = {}

    def about(
        self, allocs: Iterable[Alloc | None]
    ) -> tuple[tuple[WantedGroup, ...], tuple[str, ...], tuple[Wanted, ...]]:
        """What to run, to stop and to keep. A specification that came from a node is never sent to one."""
        groups: dict[_SpecKey, WantedGroup] = {}
        stop, keep = [], []
        for alloc in allocs:
            if alloc is None or alloc.exited_at is not None:
                continue
            if alloc.stopped_because:
                stop.append(alloc.id)
            elif self._state.jobs[alloc.job].versions[alloc.version].reported_by:
                keep.append(_wanted(alloc))
            else:
                if (key := (alloc.job, alloc.version, alloc.group)) not in groups:
                    groups[key] = WantedGroup(self._spec(key), alloc.version, [])
                groups[key].allocs.append(_wanted(alloc))
        return tuple(groups.values()), tuple(stop), tuple(keep)

    def _spec(self, key: _SpecKey) -> Job:
        if key not in self._specs:
            job, version, group = key
            whole = self._state.jobs[job].versions[version].spec
            self._specs[key] = replace(whole, groups=(find_group(whole, group),))
        return self._specs[key]


def _wanted(alloc: Alloc) -> Wanted:
    because = alloc.placed_because
    migrated = isinstance(because, Replaces) and isinstance(because.because, Migrating)
    return Wanted(alloc.id, alloc.index, migrated, alloc.actions, alloc.grant)
