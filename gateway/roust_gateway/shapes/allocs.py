"""Allocs, with their tasks' states and their resources."""

from msgspec.structs import asdict

from roust_gateway.shapes.common import Json, date, indexes, nanoseconds
from roust_gateway.shapes.resources import allocated_resources, older_resources
from roust_protocol.model.ids import node_id, rollout_id
from roust_protocol.model.pacing import has_rollout
from roust_protocol.model.progress import TaskEvent, TaskState
from roust_protocol.model.records import Alloc, JobVersion
from roust_protocol.reasons import Migrating, Preempted

_DESCRIPTIONS = {
    "pending": "No tasks have started",
    "running": "Tasks are running",
    "complete": "All tasks have completed",
    "failed": "Failed tasks",
    "lost": "alloc is lost since its node is down",
    "unknown": "alloc is unknown since its node is disconnected",
}
_SCORERS = {
    "fit": "binpack",
    "copies": "job-anti-affinity",
    "affinity": "node-affinity",
    "spread": "allocation-spread",
    "devices": "devices",
    "penalty": "node-reschedule-penalty",
}


def alloc_stub(alloc: Alloc, job_type: str | None, with_tasks: bool = True) -> Json:
    progress, modified_at = alloc.progress, alloc.modified_at or alloc.created_at
    health = None
    if progress.healthy is not None:
        health = {"Healthy": progress.healthy, "Canary": False, "ModifyIndex": alloc.modified_index}
    reschedules = [{"RescheduleTime": nanoseconds(at)} for at in alloc.reschedules]
    tasks = {name: _task_state(task) for name, task in progress.tasks.items()} if with_tasks else None
    return {
        "ID": alloc.id,
        "EvalID": alloc.evaluation,
        "Name": alloc.name,
        "Namespace": alloc.job.namespace,
        "NodeID": node_id(alloc.node),
        "NodeName": alloc.node,
        "JobID": alloc.job.id,
        "JobType": job_type,
        "JobVersion": alloc.version,
        "TaskGroup": alloc.group,
        "DesiredStatus": "evict" if isinstance(alloc.stopped_because, Preempted) else alloc.desired,
        "DesiredDescription": str(alloc.stopped_because or ""),
        "DesiredTransition": {"Migrate": isinstance(alloc.stopped_because, Migrating) or None},
        "ClientStatus": alloc.status,
        "ClientDescription": _DESCRIPTIONS[alloc.status],
        "TaskStates": tasks or None,
        "DeploymentStatus": health,
        "FollowupEvalID": "",
        "NextAllocation": alloc.next,
        "PreviousAllocation": alloc.previous,
        "RescheduleTracker": {"Events": reschedules} if reschedules else None,
        "PreemptedAllocations": None,
        "PreemptedByAllocation": "",
        "CreateTime": nanoseconds(alloc.created_at),
        "ModifyTime": nanoseconds(modified_at),
        **indexes(alloc),
    }


def whole_alloc(alloc: Alloc, version: JobVersion, job: Json) -> Json:
    group = version.spec.group(alloc.group)
    assert group, f"{alloc.name} outlived its version"
    return alloc_stub(alloc, version.spec.type) | {
        "Job": job,
        "DeploymentID": rollout_id(alloc.job, version.created_index) if has_rollout(version.spec) else "",
        "AllocatedResources": allocated_resources(alloc, group),
        **older_resources(alloc, group),
        "Metrics": _metrics(alloc),
        "AllocModifyIndex": alloc.modified_index,
    }


def _metrics(alloc: Alloc) -> Json:
    """Only the chosen node's score is kept."""
    parts = asdict(alloc.scores) if alloc.scores else {"fit": alloc.score}
    scores = {_SCORERS[name]: points for name, points in parts.items() if points is not None}
    chosen = {"NodeID": node_id(alloc.node), "NormScore": alloc.score, "Scores": scores}
    return {"NodesEvaluated": 1, "ScoreMetaData": [chosen]}


def _task_state(task: TaskState) -> Json:
    restarts = [event.at for event in task.events if event.type == "Restarting"]
    return {
        "State": task.state,
        "Failed": task.ending == "failed",
        "Restarts": task.restarts,
        "LastRestart": date(max(restarts, default=None)),
        "StartedAt": date(task.started_at),
        "FinishedAt": date(task.finished_at),
        "Events": list(map(_task_event, task.events)),
    }


def _task_event(event: TaskEvent) -> Json:
    return {
        "Type": event.type,
        "Time": nanoseconds(event.at),
        "DisplayMessage": event.message,
        "Message": event.message,
        "ExitCode": event.exit_code or 0,
        "Details": {} if event.exit_code is None else {"exit_code": str(event.exit_code)},
    }
