"""The life of one alloc on its node: its tasks together, its health, and its own stop when cut off."""

from collections.abc import Iterator

from msgspec import Struct

from roust_agent.core.effects import Effect, Launch
from roust_agent.core.task import TaskRun
from roust_agent.keeper.messages import Exited, RunId, Signal, Started, Stop
from roust_protocol.durations import format_duration
from roust_protocol.model.job import Group, Migrate, Task, Update
from roust_protocol.model.progress import Progress
from roust_protocol.model.records import Action
from roust_protocol.model.signals import signal_named
from roust_protocol.model.stamps import Stamp
from roust_protocol.node_messages import Assignment

NEVER = float("inf")


class AllocRun(Struct, omit_defaults=True):
    """Stored in the agent's journal."""

    assignment: Assignment
    tasks: dict[str, TaskRun]
    unhealthy_since: float
    stop_reason: str = ""
    healthy: bool | None = None
    obeyed: int = 0
    revision: int = 0
    settled_at: float | None = None  # when the leader acknowledged its end
    assigned: Stamp = Stamp()  # of the order that last changed its assignment
    overdue: bool = False

    @classmethod
    def receive(cls, assignment: Assignment, now: float) -> "AllocRun":
        self = cls(assignment, {task.name: TaskRun() for task in assignment.job.groups[0].tasks}, now)
        for run in self.tasks.values():
            run.note(now, "Received", "Task received by client")
        return self

    @property
    def group(self) -> Group:
        return self.assignment.job.groups[0]

    @property
    def exited(self) -> bool:
        return all(run.phase == "dead" for run in self.tasks.values())

    @property
    def progress(self) -> Progress:
        tasks = {name: run.state for name, run in self.tasks.items()}
        return Progress(self.revision, tasks, self.healthy, self.obeyed, self.overdue)

    def stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason

    def shift_timers(self, step: float) -> None:
        self.unhealthy_since += step
        if self.settled_at is not None:
            self.settled_at += step
        for run in self.tasks.values():
            run.shift_timers(step)

    def run_id(self, task: str) -> RunId:
        return RunId(self.assignment.id, task, self.tasks[task].attempt)

    def hear(self, news: Started | Exited, now: float) -> None:
        run, job = self.tasks[news.run.task], self.assignment.job
        if isinstance(news, Started):
            run.started(now, news.at)
            return
        task = next(task for task in self.group.tasks if task.name == news.run.task)
        policy = job.restart_of(self.group, task)
        run.exited(now, news, policy, batch=job.is_batch, wanted=not self.stop_reason)
        if run.state.ending == "failed":
            self.stop(f'Sibling task "{task.name}" failed')

    def advance(self, now: float, last_contact: float, may_start: bool) -> list[Effect]:
        """Do whatever is due. Calling it again changes nothing."""
        if self._cut_off_at(last_contact) <= now:
            may_start = False
            if any(run.attempt for run in self.tasks.values()):
                after = format_duration(self.group.disconnect.stop_on_client_after)
                self.stop(f"No contact with the servers for {after}")
        effects = [effect for action in self.assignment.actions for effect in self._obey(action, now)]
        for task in self.group.tasks:
            effects += self._advance_task(task, now, may_start)
        self._judge_health(now)
        return effects

    def next_time(self, now: float, last_contact: float) -> float:
        times = [run.since for run in self.tasks.values() if run.phase == "waiting"]
        times.append(self._cut_off_at(last_contact))
        if not self.healthy and not self.assignment.job.is_batch:
            times += (self._healthy_at(), self.unhealthy_since + self._health_rule.healthy_deadline)
        return min((at for at in times if at > now), default=NEVER)

    def _obey(self, action: Action, now: float) -> Iterator[Effect]:
        if action.serial <= self.obeyed:
            return
        self.obeyed = action.serial
        for name, run in self.tasks.items():
            if action.task not in ("", name):
                continue
            if action.kind == "signal" and run.active:
                run.note(now, "Signaling", f"{action.actor} sent {action.signal}")
                yield Signal(self.run_id(name), signal_named(action.signal))
            elif action.kind == "restart" and run.phase == "waiting":
                run.since = now
            elif action.kind == "restart":
                run.kill(now, "Restart Signaled", f"{action.actor} asked for a restart")

    def _advance_task(self, task: Task, now: float, may_start: bool) -> Iterator[Effect]:
        run = self.tasks[task.name]
        if self.stop_reason and run.phase == "waiting":
            run.end(now, "killed")
        elif self.stop_reason:
            grace = format_duration(task.kill_timeout)
            run.kill(
                now, "Killing", f"{self.stop_reason}. Sent {task.kill_signal}; SIGKILL follows in {grace}"
            )
        elif run.phase == "waiting" and run.since <= now and may_start:
            run.start(now)

        if not run.active or run.instructed:
            return
        if run.killing:
            run.instructed = True
            yield Stop(self.run_id(task.name), signal_named(task.kill_signal), task.kill_timeout)
        elif run.phase == "starting" and may_start:
            run.instructed = True
            yield Launch(self.run_id(task.name), self.assignment, task)

    def _judge_health(self, now: float) -> None:
        if self.assignment.job.is_batch:
            return
        healthy_at = self._healthy_at()
        if healthy_at <= now or (self.healthy and healthy_at < NEVER):
            self.healthy, self.overdue = True, False
            return
        if self.healthy:
            self.unhealthy_since = now
        interrupted = healthy_at == NEVER and any(r.killing or r.state.restarts for r in self.tasks.values())
        self.overdue = now >= self.unhealthy_since + self._health_rule.healthy_deadline
        self.healthy = False if interrupted or self.overdue or self.stop_reason else None

    def _healthy_at(self) -> float:
        if any(run.phase != "running" or run.killing for run in self.tasks.values()):
            return NEVER
        return max(run.since for run in self.tasks.values()) + self._health_rule.min_healthy_time

    @property
    def _health_rule(self) -> Update | Migrate:
        job = self.assignment.job
        return job.migrate_of(self.group) if self.assignment.migrated else job.update_of(self.group)

    def _cut_off_at(self, last_contact: float) -> float:
        return last_contact + (self.group.disconnect.stop_on_client_after or NEVER)
