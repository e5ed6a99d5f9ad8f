"""Beginning a log: for a new cluster, a restored one, or one that moves to a replicated bus."""

import contextlib
import uuid
from collections.abc import Iterable

from roust_protocol.model.records import Cluster
from roust_server.log.frames import Position
from roust_server.log.snapshots import Cut
from roust_server.log.store import Store, Unavailable
from roust_server.state.changes import Member
from roust_server.state.state import State


def new_cluster(members: Iterable[Member], cluster_id: str = "") -> State:
    state = State()
    state.apply(0, [Cluster(cluster_id or str(uuid.uuid4())), *members])
    return state


async def seed_of(state: State) -> bytes:
    """The snapshot that a new log follows."""
    return await Cut(state, Position()).encode()


async def plant(store: Store, seed: bytes) -> None:
    """Servers wait for this before they lead. Raises Unavailable, and can then be called again.

    It returns only once it has read a snapshot back: one that is listed may be the wreck of an upload.
    """
    for sequence in await store.list_snapshots():
        with contextlib.suppress(Unavailable):
            await store.load_snapshot(sequence)
            return
    await store.save_snapshot(0, seed)
    await store.load_snapshot(0)
