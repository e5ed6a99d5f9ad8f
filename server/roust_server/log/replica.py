"""A copy of the state, kept current by reading the log. It applies changes and never decides."""

import contextlib

import structlog

from roust_server.log.frames import FrameReader, Position
from roust_server.log.snapshots import restore
from roust_server.log.store import Store, Trimmed, Unavailable
from roust_server.queries.feed import Feed
from roust_server.state.sharing import share_allocs
from roust_server.state.state import State

log = structlog.get_logger()

_FRAMES_PER_READ = 16  # of up to 512 KB, and several copies of each are held on the way


class Replica:
    def __init__(self, store: Store) -> None:
        self.state = State()
        self.feed = Feed(self.state)
        self.reader = FrameReader(Position())
        self._store = store

    async def catch_up(self) -> None:
        """Read to the end of the log. Raises Unavailable, and can then be called again."""
        if not self.state.cluster.id:
            await self._restore()
        while True:
            try:
                frames = await self._store.read(self.reader.position.sequence, _FRAMES_PER_READ)
            except Trimmed:
                await self._restore()
                continue
            for frame in frames:
                for decision in self.reader.take(frame):
                    share_allocs(decision.changes, self.state.allocs)
                    self.feed.apply(decision)
            if len(frames) < _FRAMES_PER_READ:
                return

    def discard(self) -> None:
        """The state is emptied in place: a leader's parts refer to it until the garbage collector comes."""
        vars(self.state).update(vars(State()))
        self.feed, self.reader = Feed(self.state), FrameReader(Position())

    async def _restore(self) -> None:
        """The newest snapshot may be the wreck of an upload; the log is kept from the one before.

        Every log begins with one, so a server that finds its storage empty never starts an empty cluster.
        """
        for sequence in sorted(await self._store.list_snapshots(), reverse=True):
            if sequence > self.reader.position.sequence or not self.state.cluster.id:
                with contextlib.suppress(Unavailable):
                    data = await self._store.load_snapshot(sequence)
                    self.discard()
                    self.state, position = await restore(data)
                    self.reader, self.feed = FrameReader(position), Feed(self.state)
                    log.info("snapshot loaded", sequence=sequence, allocs=len(self.state.allocs))
                    return
        raise Unavailable("no snapshot can be loaded")
