"""Allocs: a table of many, and one in full."""

from collections.abc import Sequence

from msgspec.structs import asdict

from roust_cli.status.resources import amounts, port_table, task_resources
from roust_cli.tables import fields, show, table
from roust_cli.wording import relative, short, timestamp, when
from roust_protocol.model.job import Group
from roust_protocol.model.progress import TaskState
from roust_protocol.model.records import Alloc
from roust_protocol.reasons import Preempted

_MOST_ROWS = 25


def alloc_table(allocs: Sequence[Alloc], everything: bool, flag: str = "--all") -> str:
    ordered = sorted(allocs, key=_most_telling_first)
    shown = ordered if everything else ordered[:_MOST_ROWS]
    headings = ("ID", "Name", "Node", "Version", "Desired", "Status", "Health", "Created")
    rows = table(headings, map(_row, shown), "Allocs")
    hidden = len(ordered) - len(shown)
    return f"{rows}\n... and {hidden} more; {flag} lists them" if hidden else rows


def show_alloc(alloc: Alloc, group: Group | None) -> None:
    requests = [" ".join(filter(None, (a.kind, a.signal, a.task))) for a in (*alloc.actions, *alloc.asked)]
    about = {
        "ID": alloc.id,
        "Name": alloc.name,
        "Job": f"{alloc.job}, version {alloc.version}",
        "Node": alloc.node,
        "Status": alloc.status,
        "Health": _health(alloc),
        "Desired": f"stop: {alloc.stopped_because}" if alloc.stopped_because else "run",
        "Requested": ", ".join(requests),
        "Placed because": alloc.placed_because,
        "Previous": short(alloc.previous),
        "Replacement": f"none: {alloc.given_up_because}" if alloc.given_up_because else short(alloc.next),
        "Evaluation": short(alloc.evaluation),
        "Score": _score(alloc),
        "Resources": amounts(alloc.claim),
        "Created": when(alloc.created_at),
        "Out of reach since": when(alloc.cut_off_at),
    }
    states = {task.name: TaskState() for task in (group.tasks if group else ())} | alloc.progress.tasks
    tasks = (_task(name, state, task_resources(alloc.grant, group, name)) for name, state in states.items())
    show(fields(about), port_table(alloc.grant), *tasks)


def _score(alloc: Alloc) -> str:
    """Such as "48.31 (fit +0.31, copies -2, affinity +50)"."""
    parts = asdict(alloc.scores) if alloc.scores else {}
    terms = [f"{name} {round(points, 2):+g}" for name, points in parts.items() if points is not None]
    return f"{round(alloc.score, 2):g} ({', '.join(terms)})" if terms else ""


def _row(alloc: Alloc) -> Sequence[object]:
    name, created = f"{alloc.group_key}[{alloc.index}]", relative(alloc.created_at)  # with its namespace
    return (
        short(alloc.id),
        name,
        alloc.node,
        alloc.version,
        "evict" if isinstance(alloc.stopped_because, Preempted) else alloc.desired,
        alloc.status,
        _health(alloc),
        created,
    )


def _task(name: str, task: TaskState, resources: dict[str, str]) -> str:
    about = {
        "State": task.ending or task.state,
        "Exit code": task.exit_code,
        "Restarts": task.restarts,
        "Started": when(task.started_at),
        "Finished": when(task.finished_at),
        **resources,
    }
    events = table(
        ("Time", "Event", "Description"), ((timestamp(e.at), e.type, e.message) for e in task.events)
    )
    return "\n\n".join(filter(None, (fields(about, f'Task "{name}"'), events)))


def _health(alloc: Alloc) -> str:
    if not alloc.live or alloc.stopped_because or alloc.progress.healthy is None:
        return ""
    return "healthy" if alloc.progress.healthy else "unhealthy"


def _most_telling_first(alloc: Alloc) -> tuple[object, ...]:
    """What is in trouble, then what runs, then what has succeeded; history comes last, newest first."""
    history = -alloc.created_at if alloc.stopped_because else float("-inf")
    troubled = alloc.status in ("failed", "unknown") or _health(alloc) == "unhealthy"
    return history, not troubled, not alloc.live, alloc.job, alloc.group, alloc.index, alloc.node
