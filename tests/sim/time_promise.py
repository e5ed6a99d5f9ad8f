"""The cluster's time does not jump at a takeover, as long as some server can tell it."""

import msgspec

from tests.sim.loop import EPOCH

_A_JUMP = 8.0
_A_TAKEOVER = 15.0  # and more


class TimePromise:
    def __init__(self, promises, loop):
        self.jumps = 0
        self._promises = promises
        self._loop = loop
        self._offset = None  # of the cluster's time from the true one
        self._told = {}  # by process: the same, as it last heard from a leader

    def leader_answered(self, process, answer):
        self._told[process] = msgspec.msgpack.decode(answer) - EPOCH - self._loop.now

    def taken_over(self, process, now, decided_at, storage):
        before, self._offset = self._offset, now - EPOCH - decided_at
        if before is None:
            return
        if abs(self._offset - before) < _A_JUMP:
            self._promises.rare["wrong clock overruled"] += abs(process.clock() - now) > 100
            return
        witnesses = [p for p, told in self._told.items() if p.alive and abs(told - before) < _A_JUMP]
        troubled_at, since = self._promises.troubled_at, decided_at - _A_TAKEOVER
        in_touch = (w.name for w in witnesses if w.name not in storage.network.mute)
        fit = any(max(troubled_at.get(name, 0), storage.troubled_at) < since for name in in_touch)
        # One that was told another time cannot know that it has changed since.
        had_to = process not in witnesses and (process in self._told or not fit)
        self._promises.check(had_to, "the cluster's time does not jump at a takeover")
        self.jumps += 1
