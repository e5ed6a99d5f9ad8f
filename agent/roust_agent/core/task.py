"""The life of one task: waiting, starting, running, and round again until it is dead."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from roust_agent.keeper.messages import Exited
from roust_protocol.durations import format_duration
from roust_protocol.model.job import Restart
from roust_protocol.model.progress import KEPT_EVENTS, MAX_TEXT, TaskEvent, TaskState


class TaskRun(Struct, omit_defaults=True):
    """Stored in the agent's journal."""

    phase: Literal["waiting", "starting", "running", "dead"] = "waiting"
    attempt: int = 0
    since: float = 0.0  # waiting: when it may start. running: when it started
    killing: bool = False  # this attempt is to be stopped
    instructed: bool = False  # the keeper has been told what this attempt should do
    failures: int = 0  # in the restart policy's current interval
    interval_began: float = 0.0
    state: TaskState = TaskState()  # as it is reported

    @property
    def active(self) -> bool:
        return self.phase in ("starting", "running")

    def note(self, now: float, kind: str, message: str, exit_code: int | None = None) -> None:
        events = (*self.state.events, TaskEvent(now, kind, message[:MAX_TEXT], exit_code))
        self.state = replace(self.state, events=events[-KEPT_EVENTS:])

    def shift_timers(self, step: float) -> None:
        self.since += step
        self.interval_began += step

    def start(self, now: float) -> None:
        if not self.attempt:
            self.note(now, "Task Setup", "Building Task Directory")
        self.phase, self.attempt, self.instructed = "starting", self.attempt + 1, False

    def started(self, now: float, at: float) -> None:
        if self.phase == "starting":
            self.phase, self.since = "running", now
            self.state = replace(self.state, state="running", started_at=at)
            self.note(at, "Started", "Task started by client")

    def kill(self, now: float, kind: str, why: str) -> None:
        if self.active and not self.killing:
            self.killing, self.instructed = True, False
            self.note(now, kind, why)

    def exited(self, now: float, news: Exited, policy: Restart, *, batch: bool, wanted: bool) -> None:
        """`wanted` is False once the alloc is stopping."""
        if news.started_at is not None:
            self.started(now, news.started_at)
        self._note_exit(news)
        on_request, self.killing = self.killing, False
        if batch and news.how == "exited" and news.code == 0:
            self.end(news.at, "succeeded")
        elif not wanted:
            self.end(news.at, "killed")
        elif news.how == "unstartable":
            self.note(now, "Not Restarting", "Error was unrecoverable")
            self.end(now, "failed")
        elif on_request or news.how == "vanished":  # no fault of the task, so it costs no attempt
            self._restart(now, 0)
        else:
            self._apply_policy(now, policy)

    def end(self, at: float, ending: Literal["succeeded", "failed", "killed"]) -> None:
        if ending == "killed":
            self.note(at, "Killed", "Task successfully killed")
        self.phase = "dead"
        self.state = replace(self.state, state="dead", ending=ending, finished_at=at)

    def _note_exit(self, news: Exited) -> None:
        if news.how == "unstartable":
            self.note(news.at, "Driver Failure", news.error)
        elif news.how == "vanished":
            self.note(news.at, "Terminated", "Its machine or its keeper died")
        elif self.phase == "running":
            signal = f", Signal: {news.signal}" if news.signal else ""
            self.note(news.at, "Terminated", f"Exit Code: {news.code}{signal}", news.code)
            self.state = replace(self.state, exit_code=news.code)

    def _apply_policy(self, now: float, policy: Restart) -> None:
        if not self.failures or now >= self.interval_began + policy.interval:
            self.failures, self.interval_began = 0, now
        self.failures += 1
        if self.failures <= policy.attempts:
            self._restart(now, policy.delay)
        elif policy.mode == "delay":
            self._restart(now, self.interval_began + policy.interval - now)
        else:
            interval = format_duration(policy.interval)
            exceeded = (
                f'Exceeded allowed attempts {policy.attempts} in interval {interval} and mode is "fail"'
            )
            self.note(now, "Not Restarting", exceeded if policy.attempts else "Policy allows no restarts")
            self.end(now, "failed")

    def _restart(self, now: float, delay: float) -> None:
        self.note(now, "Restarting", f"Task restarting in {format_duration(delay)}")
        self.phase, self.since = "waiting", now + delay
        self.state = replace(self.state, state="pending", restarts=self.state.restarts + 1)
