"""Evaluations. One of roust's stays open while it waits, where Nomad's completes and leaves another."""

from roust_gateway.shapes.common import Json, indexes, nanoseconds
from roust_protocol import reasons
from roust_protocol.model.ids import node_id
from roust_protocol.model.records import Evaluation
from roust_protocol.waits import NoRoom

_STATUSES = {"pending": "pending", "superseded": "canceled"}
_TRIGGERS: dict[type, str] = {
    reasons.Submitted: "job-register",
    reasons.EvaluationAsked: "job-register",
    reasons.Dispatched: "job-register",
    reasons.Launched: "periodic-job",
    reasons.Preempted: "preemption",
    reasons.Scaled: "job-scaling",
    reasons.JobStopped: "job-deregister",
    reasons.Requested: "alloc-stop",
    reasons.AllocEnded: "alloc-failure",
    reasons.Rescheduled: "alloc-failure",
    reasons.Migrating: "node-drain",
}
_OPPOSITE_DIGIT = str.maketrans("0123456789abcdef", "fedcba9876543210")


def twin_of(evaluation_id: str) -> str:
    """The id under which a blocked evaluation shows a second time, and back. It works on a prefix too."""
    return evaluation_id[:1].translate(_OPPOSITE_DIGIT) + evaluation_id[1:]


def evaluation_rows(evaluation: Evaluation) -> list[Json]:
    """The evaluation, and its blocked twin if it lacks room."""
    lacking = [wait for wait in evaluation.waits if isinstance(wait, NoRoom)]
    node = getattr(evaluation.trigger, "node", "")
    shown = {
        "ID": evaluation.id,
        "Namespace": evaluation.job.namespace,
        "JobID": evaluation.job.id,
        "JobModifyIndex": evaluation.job_index,
        "Type": evaluation.job_type,
        "Priority": evaluation.priority,
        "TriggeredBy": _triggered_by(evaluation.trigger, node),
        "NodeID": node and node_id(node),
        "DeploymentID": evaluation.rollout,
        "Status": _STATUSES.get(evaluation.status, "complete"),
        "StatusDescription": "; ".join(map(str, evaluation.waits)),
        "FailedTGAllocs": {wait.group.name: placement_failure(wait) for wait in lacking} or None,
        "QueuedAllocations": {wait.group.name: wait.missing for wait in lacking} or None,
        "BlockedEval": twin_of(evaluation.id) if lacking else "",
        "PreviousEval": "",
        "NextEval": "",
        "CreateTime": nanoseconds(evaluation.created_at),
        "ModifyTime": nanoseconds(evaluation.modified_at or evaluation.created_at),
        **indexes(evaluation),
    }
    return [shown, twin(shown)] if lacking else [shown]


def twin(shown: Json) -> Json:
    """It is blocked for as long as the evaluation lacks room, and then ends as that does."""
    return shown | {
        "ID": twin_of(shown["ID"]),
        "PreviousEval": shown["ID"],
        "Status": "blocked" if shown["BlockedEval"] else shown["Status"],
        "TriggeredBy": "queued-allocs",
        "BlockedEval": "",
        "DeploymentID": "",
    }


def _triggered_by(trigger: reasons.Reason, node: str) -> str:
    if isinstance(trigger, reasons.Requested) and trigger.action == "launch":
        return "periodic-job"
    return _TRIGGERS.get(type(trigger), "node-update" if node else "scheduled")


def placement_failure(wait: NoRoom) -> Json:
    """As in Nomad, the nodes that were never candidates are not counted."""
    filtered, candidates = wait.filtered | wait.distinct, wait.nodes - sum(wait.ruled_out.values())
    return {
        "NodesEvaluated": candidates,
        "NodesInPool": candidates,
        "NodesAvailable": wait.available,
        "NodesFiltered": sum(filtered.values()),
        "ConstraintFiltered": filtered or None,
        "ClassFiltered": wait.classes_filtered or None,
        "NodesExhausted": wait.exhausted,
        "DimensionExhausted": {shortage.dimension: shortage.nodes for shortage in wait.shortages} or None,
        "ClassExhausted": wait.classes_exhausted or None,
        "CoalescedFailures": wait.missing - 1,
    }
