"""The log, snapshots and lock. A call and its answer each cross the network, and either can be lost."""

from collections import Counter

from roust_server.log.store import Conflict, Trimmed, Unavailable
from tests.sim.network import Weather


class Storage:
    def __init__(self, network, timeout):
        self.network = network
        self.timeout = timeout
        self.frames = []  # all that ever landed, trimmed or not
        self.trimmed = 0
        self.snapshots = {}  # None is the wreck of an upload
        self.locks = {}
        self.down = False
        self.troubled_at = 0.0
        self.locks_down = False  # each stream of the bus fails over on its own
        self.unreachable = set()  # names of servers
        self.appends_in_flight = Counter()  # by process
        self.on_frame = lambda process, frame: None
        self.on_lock = lambda pool, value: None
        self.rare = Counter()

    def copy(self):
        """Of the data alone, as somebody might copy the servers' data folders."""
        copy = Storage(self.network, self.timeout)
        copy.frames, copy.trimmed = list(self.frames), self.trimmed
        copy.snapshots, copy.locks = dict(self.snapshots), dict(self.locks)
        return copy

    def append(self, process, frame, after):
        if after != len(self.frames):
            self.rare["lost acknowledgement"] += self.frames[after : after + 1] == [frame]
            raise Conflict
        self.frames.append(frame)
        self.on_frame(process, frame)

    def read(self, after, limit):
        if after < self.trimmed:
            raise Trimmed
        weather = self.network.weather
        stale = self.network.rng.random() < weather.lateness
        return self.frames[after : min(after + limit, max(0, len(self.frames) - 2 * stale))]

    def trim(self, through):
        self.trimmed = max(self.trimmed, through)

    def load_snapshot(self, sequence):
        if self.snapshots.get(sequence) is None:
            raise Unavailable
        self.rare["snapshot restored"] += sequence > 0
        return self.snapshots[sequence]

    def delete_snapshots(self, before):
        self.snapshots = {sequence: data for sequence, data in self.snapshots.items() if sequence >= before}

    def write_lock(self, pool, value, revision):
        if self.locks_down:
            raise Unavailable
        if revision != self.locks.get(pool, (b"", 0))[1]:
            raise Conflict
        self.locks[pool] = (value, revision + 1)
        self.on_lock(pool, value)


class RemoteStore:
    """One server's view of the storage: a `Store`."""

    def __init__(self, storage, process):
        self._storage = storage
        self._process = process

    async def append(self, frame, after):
        self._storage.appends_in_flight[self._process] += 1
        try:
            await self._call("append", self._storage.append, self._process, frame, after)
        finally:
            if self._process.alive:  # a dead process's append stays in flight as far as anyone knows
                self._storage.appends_in_flight[self._process] -= 1

    async def read(self, after, limit):
        return await self._call("read", self._storage.read, after, limit)

    async def trim(self, through):
        await self._call("trim", self._storage.trim, through)

    async def save_snapshot(self, sequence, data):
        await self._call("upload", lambda: self._storage.snapshots.setdefault(sequence, None))
        await self._call("snapshot", lambda: self._storage.snapshots.update({sequence: data}))

    async def list_snapshots(self):
        return await self._call("list", lambda: list(self._storage.snapshots))

    async def load_snapshot(self, sequence):
        return await self._call("load", self._storage.load_snapshot, sequence)

    async def delete_snapshots(self, before):
        await self._call("delete", self._storage.delete_snapshots, before)

    async def read_lock(self, pool):
        return await self._call("read lock", lambda: self._storage.locks.get(pool, (b"", 0)))

    async def write_lock(self, pool, value, revision):
        await self._call("lock", self._storage.write_lock, pool, value, revision)

    async def _call(self, step, operation, *arguments):
        storage, process = self._storage, self._process
        loop, answer = process.loop, process.loop.create_future()

        if storage.down or storage.network.weather != Weather():
            storage.troubled_at = loop.now

        def settle(result):
            if not answer.done():
                answer.set_result(result)

        def arrive():
            if storage.down:
                return
            try:
                result = operation(*arguments)
            except (Conflict, Trimmed, Unavailable) as error:
                result = error
            if process.reach(f"{step} landed") and process.name not in storage.unreachable:
                for delay in storage.network.delays():
                    process.later(delay, settle, result)

        if process.reach(f"before {step}") and process.name not in storage.unreachable:
            for delay in storage.network.delays():
                loop.outside(delay, arrive)
            process.reach(f"{step} sent")
        timer = loop.call_later(storage.timeout, settle, Unavailable())
        result = await answer
        timer.cancel()
        if isinstance(result, Exception):
            raise result
        return result
