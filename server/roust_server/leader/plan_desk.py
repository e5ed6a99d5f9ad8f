"""The plans that clients have asked for. Each has a fork of the state, and goes in slices across rounds."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from math import inf

from roust_protocol.commands import RunJob
from roust_protocol.errors import Refused
from roust_protocol.job_plan import JobPlan
from roust_server.access import authorise
from roust_server.forecast.job_plans import plan_job
from roust_server.forecast.play import Agenda, Forecast
from roust_server.leader.calls import Answer, Call, failure_of
from roust_server.leader.outgoing import Outgoing
from roust_server.state.state import State

MAX_RUNNING = 4
MAX_WAITING = 64
_ABANDONED_AFTER = 30.0  # a client that still waits has asked again by then
_KEPT_ANSWERS = 4  # of long plans, whose client may have been between two tries

_Key = tuple[str, str]  # the token and the request


@dataclass
class _Asked:
    call: Call  # the latest try
    run: RunJob
    heard_at: float


@dataclass
class _Running:
    steps: Generator[int, None, JobPlan]
    index: int  # of the state that was forked


class PlanDesk:
    def __init__(self, state: State, agenda_for: Callable[[State, float], Agenda], slice_size: int) -> None:
        self._state = state
        self._agenda_for = agenda_for
        self._slice_size = slice_size
        self._asked: dict[_Key, _Asked] = {}  # running or waiting, in order of arrival
        self._running: dict[_Key, _Running] = {}
        self._answers: dict[_Key, Answer] = {}
        self._ready: list[Outgoing] = []
        self._gave_way = False

    def hear(self, call: Call, run: RunJob, now: float) -> None:
        key = call.token, call.request.id
        try:
            authorise(self._state, call.token, call.request.body, now)
            if key in self._answers:
                self._ready.append(Outgoing(call.reply, self._answers[key]))
            elif key in self._asked or len(self._asked) - len(self._running) < MAX_WAITING:
                self._asked[key] = _Asked(call, run, now)
            else:
                raise Refused(f"{MAX_WAITING} plans are waiting already; try again shortly")
        except Refused as error:
            self._ready.append(Outgoing(call.reply, self._failure(error, call)))

    def next_time(self, now: float) -> float:
        return now if self._asked else inf

    def outgoing(self, now: float, is_busy: bool) -> Iterator[Outgoing]:
        """Call this only when all of the state is acknowledged.

        The oldest plan gets a slice, and so does the next that has yet to begin: a small one needs no more.
        """
        ready, self._ready = self._ready, []
        yield from ready
        for key in [key for key, asked in self._asked.items() if now - asked.heard_at > _ABANDONED_AFTER]:
            self._drop(key)
        # A busy round's other answers would not leave until the slice was done. Only every second gives way.
        self._gave_way = is_busy and not self._gave_way
        if self._gave_way:
            return
        oldest = next(iter(self._running), None)
        newcomer = next((key for key in self._asked if key not in self._running), None)
        for turn in (newcomer if len(self._running) < MAX_RUNNING else None, oldest):
            if turn and (answer := self._advance(turn, now)):
                if turn == oldest:
                    self._answers = dict([*self._answers.items(), (turn, answer)][-_KEPT_ANSWERS:])
                yield Outgoing(self._drop(turn).reply, answer)

    def _advance(self, key: _Key, now: float) -> Answer | None:
        asked, spent = self._asked[key], 0
        try:
            asker = authorise(self._state, asked.call.token, asked.call.request.body, now)
            if key not in self._running:
                fork = self._state.fork()
                forecast = Forecast(fork, self._agenda_for(fork, now), now, self._slice_size)
                steps = plan_job(forecast, asked.run, asker, asked.call.warnings)
                self._running[key] = _Running(steps, self._state.index)
            while spent < self._slice_size:
                spent += next(self._running[key].steps)
        except StopIteration as end:
            return Answer(self._running[key].index, self._running[key].index, end.value)
        except Exception as error:
            return self._failure(error, asked.call)
        return None

    def _failure(self, error: Exception, call: Call) -> Answer:
        return Answer(self._state.index, self._state.index, failure=failure_of(error, call))

    def _drop(self, key: _Key) -> Call:
        self._running.pop(key, None)
        return self._asked.pop(key).call
