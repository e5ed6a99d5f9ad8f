"""Jobs, with their summaries, scaling and diffs."""

from roust_gateway.shapes.common import Json, indexes, nanoseconds
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import JobVersion, Submission
from roust_protocol.nomad_json import encode_job
from roust_protocol.nomad_json.encoding import encode_block
from roust_protocol.views import Children, JobView

_CHILDLESS = Children()


def whole_job(view: JobView, version: JobVersion) -> Json:
    is_current = version.version == view.version
    return encode_job(version.spec) | {
        "Status": view.status,
        "StatusDescription": "",
        "Stop": view.stopped and is_current,
        "Stable": version.stable,
        "Version": version.version,
        "SubmitTime": nanoseconds(version.submitted_at),
        "CreateIndex": view.created_index,
        "ModifyIndex": max(view.modified_index if is_current else 0, version.modified_index),
        "JobModifyIndex": view.check_index if is_current else version.created_index,
    }


def job_stub(view: JobView, index: int, with_meta: bool = False) -> Json:
    stub = {
        "ID": view.key.id,
        "ParentID": view.parent,
        "Name": view.name,
        "Namespace": view.key.namespace,
        "Datacenters": view.datacenters,
        "NodePool": view.node_pool,
        "Multiregion": None,
        "Type": view.type,
        "Priority": view.priority,
        "Periodic": view.periodic is not None,
        "ParameterizedJob": view.parameterized is not None and not view.dispatched,
        "Stop": view.stopped,
        "Status": view.status,
        "StatusDescription": "",
        "JobSummary": job_summary(view, index),
        "JobModifyIndex": view.check_index,
        "SubmitTime": nanoseconds(view.submitted_at),
        **indexes(view),
    }
    return stub | {"Meta": view.meta or None} if with_meta else stub


def job_fields(view: JobView) -> Json:
    """Nomad filters whole jobs, in which these differ from a stub's or are not in it."""
    return {
        "Periodic": view.periodic and encode_block(view.periodic),
        "ParameterizedJob": view.parameterized and encode_block(view.parameterized),
        "Dispatched": view.dispatched,
        "Region": "global",
        "Meta": view.meta,
        "Version": view.version,
        "Stable": view.stable,
        "TaskGroups": [{"Name": name, "Count": group.desired} for name, group in view.groups.items()],
    }


def job_summary(view: JobView, index: int) -> Json:
    children = view.children or _CHILDLESS
    groups = {
        name: {
            "Queued": group.queued,
            "Starting": group.pending,
            "Running": group.running,
            "Complete": group.complete,
            "Failed": group.failed,
            "Lost": group.lost,
            "Unknown": group.unknown,
        }
        for name, group in view.groups.items()
    }
    return {
        "JobID": view.key.id,
        "Namespace": view.key.namespace,
        "Summary": groups,
        "Children": {"Pending": children.pending, "Running": children.running, "Dead": children.dead},
        "CreateIndex": view.created_index,
        "ModifyIndex": index,
    }


def job_outcome(outcome: Outcome, index: int) -> Json:
    return {
        "EvalID": outcome.evaluation,
        "EvalCreateIndex": index if outcome.evaluation else 0,
        "JobModifyIndex": outcome.job_index,
        "Warnings": "\n".join(outcome.warnings),
        "Index": index,
    }


def scale_status(view: JobView, versions: list[JobVersion]) -> Json:
    current = next(version for version in versions if version.version == view.version)
    groups = {}
    for group in current.spec.groups:
        summary = view.groups[group.name]
        groups[group.name] = {
            "Desired": group.count,
            "Placed": summary.pending + summary.running,
            "Running": summary.running,
            "Healthy": summary.healthy,
            "Unhealthy": summary.unhealthy,
            "Events": _scalings(group.name, versions) or None,
        }
    return {
        "JobID": view.key.id,
        "Namespace": view.key.namespace,
        "JobCreateIndex": view.created_index,
        "JobModifyIndex": view.check_index,
        "JobStopped": view.stopped,
        "TaskGroups": groups,
    }


def _scalings(name: str, versions: list[JobVersion]) -> list[Json]:
    counts = {version.version: group.count for version in versions if (group := version.spec.group(name))}
    return [
        {
            "Count": counts[version.version],
            "PreviousCount": counts.get(version.version - 1, 0),
            "Message": version.message,
            "Error": False,
            "EvalID": None,
            "Meta": None,
            "Time": nanoseconds(version.submitted_at),
            "CreateIndex": version.created_index,
        }
        for version in reversed(versions)
        if version.scaled == name
    ]


def job_submission(submission: Submission, version: JobVersion) -> Json:
    source = submission.source
    return {
        "JobID": submission.job.id,
        "Namespace": submission.job.namespace,
        "Version": submission.version,
        "JobModifyIndex": version.created_index,
        "Source": source.text,
        "Format": source.format,
        "VariableFlags": source.variable_flags or None,
        "Variables": source.variables,
    }
