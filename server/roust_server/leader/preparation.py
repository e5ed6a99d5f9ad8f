"""Looks that are put off while their job's tests of nodes are made, a step at a time, between other work.

A regexp is tried on every different value in the cluster, which for thousands of them could take seconds.
"""

from roust_protocol.model.job import JobKey
from roust_protocol.reasons import Reason
from roust_server.scheduler.feasibility import judge_ahead, tests_in
from roust_server.state.state import State

_MOST_STEPS = 5000  # for one job, in case the results are being forgotten as fast as they are made


class Preparation:
    def __init__(self, state: State) -> None:
        self._state = state
        self._queue: dict[JobKey, Reason] = {}  # each with the cause of its look
        self._steps = 0  # for the first

    def __bool__(self) -> bool:
        return bool(self._queue)

    def puts_off(self, key: JobKey, trigger: Reason) -> bool:
        if self._is_needless(key) or (key not in self._queue and self._step(key)):
            return False
        self._queue.setdefault(key, trigger)
        return True

    def advance(self) -> tuple[JobKey, Reason] | None:
        """Returns the look that this step has made ready, if any."""
        if (key := next(iter(self._queue), None)) is None:
            return None
        self._steps += 1
        if not (self._is_needless(key) or self._step(key) or self._steps >= _MOST_STEPS):
            return None
        self._steps = 0
        return key, self._queue.pop(key)

    def _is_needless(self, key: JobKey) -> bool:
        return key not in self._state.jobs or self._state.jobs[key].head.stopped

    def _step(self, key: JobKey) -> bool:
        return judge_ahead(tests_in(self._state.jobs[key].spec), self._state.columns)
