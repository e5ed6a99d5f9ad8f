"""Decoded records share nothing, and their copies of names and messages would be half of the state.

So a field is swapped for an equal value that is held already. Nobody can tell, which is why it may be frozen.
"""

from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache

from msgspec.structs import force_setattr

from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Alloc

_OFTEN_ALIKE = ("job", "group", "node", "claim", "evaluation", "created_at", "created_index", "scores")


@lru_cache(maxsize=2**16, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


def share_allocs(decoded: Iterable[object], known: Mapping[str, Alloc]) -> None:
    for alloc in decoded:
        if type(alloc) is Alloc:
            if old := known.get(alloc.id):  # the tables keep the key that they were first given
                force_setattr(alloc, "id", old.id)
            for name in _OFTEN_ALIKE:
                force_setattr(alloc, name, _first_seen(getattr(alloc, name)))
            share_progress(alloc.progress)


def share_progress(progress: Progress) -> None:
    for task in progress.tasks.values():
        for event in task.events:
            force_setattr(event, "type", _first_seen(event.type))
            force_setattr(event, "message", _first_seen(event.message))
