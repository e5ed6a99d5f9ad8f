"""Which versions have a rollout, and how far one has got. Only its end is stored, on the version."""

from collections import Counter
from typing import Literal

from msgspec.structs import replace

from roust_protocol.model.ids import rollout_id
from roust_protocol.model.job import Group
from roust_protocol.model.pacing import has_rollout, paced_groups
from roust_protocol.model.records import GroupRollout, JobVersion, RolloutEnd
from roust_server.state.group_state import Standing
from roust_server.state.job_state import JobState


def rollout_of(version: JobVersion) -> str:
    """Its id, if the version has one. A version with no index of its own could not be told from others."""
    if version.reported_by or version.created_index == 1 or not has_rollout(version.spec):
        return ""
    return rollout_id(version.spec.key, version.created_index)


def running_rollout(version: JobVersion) -> str:
    return "" if version.rollout_end else rollout_of(version)


def is_healthy(job: JobState, group: Group) -> bool:
    """It has its count healthy on the current version. In a system job that is one, or none with no node."""
    healthy = job.group(group.name).cohort(Standing.AVAILABLE, job.head.version)
    return len(healthy) >= min(group.count, job.slots_of(group))


def tally(job: JobState, version: JobVersion) -> dict[str, GroupRollout]:
    placed, number = Counter[str](), version.version
    for (name, of_version, _), count in job.census.items():
        placed[name] += count if of_version == number else 0
    return {
        group.name: GroupRollout(
            job.slots_of(group) if version.spec.per_node else group.count,
            placed[group.name],
            len(job.group(group.name).cohort(Standing.AVAILABLE, number)),
            unhealthy(job, group.name, number),
        )
        for group in paced_groups(version.spec)
    }


def unhealthy(job: JobState, group: str, version: int) -> int:
    return job.census.get((group, version, "failed"), 0) + job.group(group).ailing.get(version, 0)


def ended(
    job: JobState,
    version: JobVersion,
    how: Literal["successful", "failed", "superseded", "stopped"],
    now: float,
) -> JobVersion:
    return replace(version, rollout_end=RolloutEnd(how, now, tally(job, version)))
