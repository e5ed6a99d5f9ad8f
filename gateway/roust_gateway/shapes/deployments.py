"""Rollouts, which Nomad calls deployments."""

from roust_gateway.shapes.common import Json, indexes, nanoseconds
from roust_protocol.views import Rollout


def deployment(rollout: Rollout) -> Json:
    groups = {
        name: {
            "DesiredTotal": group.desired,
            "PlacedAllocs": group.placed,
            "HealthyAllocs": group.healthy,
            "UnhealthyAllocs": group.unhealthy,
            "DesiredCanaries": 0,
            "PlacedCanaries": None,
            "Promoted": False,
            "AutoPromote": False,
            "AutoRevert": False,
            "ProgressDeadline": 0,
        }
        for name, group in rollout.groups.items()
    }
    return {
        "ID": rollout.id,
        "Namespace": rollout.job.namespace,
        "JobID": rollout.job.id,
        "JobVersion": rollout.version,
        "JobModifyIndex": rollout.created_index,
        "JobSpecModifyIndex": rollout.created_index,
        "IsMultiregion": False,
        "EvalPriority": rollout.priority,
        "Status": rollout.status,
        "StatusDescription": rollout.description,
        "TaskGroups": groups,
        "CreateTime": nanoseconds(rollout.created_at),
        "ModifyTime": nanoseconds(rollout.ended_at or rollout.created_at),
        **indexes(rollout),
    }
