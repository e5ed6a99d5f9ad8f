"""An operator's stop, restart or signal. It is noted on the alloc, and the scheduler takes it to the gate."""

from msgspec.structs import replace

from roust_protocol.commands import ActOnAlloc
from roust_protocol.errors import Refused
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Action, Alloc
from roust_protocol.model.signals import signal_named
from roust_protocol.reasons import Requested
from roust_server.controllers.jobs import check_not_held, open_evaluation
from roust_server.events import Moment
from roust_server.state.changes import Change
from roust_server.state.lookup import find_alloc, find_task
from roust_server.state.state import State

MAX_UNOBEYED = 32


def act(state: State, command: ActOnAlloc, actor: str, moment: Moment) -> tuple[list[Change], Outcome]:
    alloc = find_alloc(state, command.namespace, command.alloc)
    check_not_held(job := state.jobs[alloc.job])
    task = command.task and find_task(state, alloc, command.task)
    try:
        signal = signal_named(command.signal).name if command.kind == "signal" else ""
    except ValueError as error:
        raise Refused(str(error)) from None
    action = Action(command.kind, actor, task, signal)
    if objection := _objection(alloc, action):
        raise Refused(f"cannot {action.kind} {alloc.name} ({alloc.id[:8]}): {objection}")
    changes, evaluation = open_evaluation(state, job.current, Requested(action.kind, actor), actor, moment)
    return [replace(alloc, asked=(*alloc.asked, action)), *changes], Outcome(alloc.id, evaluation)


def _objection(alloc: Alloc, action: Action) -> str:
    if alloc.stopped_because:
        return f"it was already stopped: {alloc.stopped_because}"
    if alloc.progress.succeeded:
        return "it has succeeded; to repeat the work, stop the job and run it again"
    if len(alloc.asked) + len(alloc.actions) >= MAX_UNOBEYED:
        return f"{alloc.node} has yet to carry out {MAX_UNOBEYED} earlier requests; check the node"
    if action.kind == "stop":
        return ""
    if not alloc.live:
        return f"it is {alloc.status}; `roust alloc stop` replaces it"
    tasks = [task for name, task in alloc.progress.tasks.items() if action.task in ("", name)]
    if action.kind == "signal" and not any(task.state == "running" for task in tasks):
        return "no such task is running"
    if tasks and all(task.state == "dead" for task in tasks):
        return "the task has ended"
    return ""
