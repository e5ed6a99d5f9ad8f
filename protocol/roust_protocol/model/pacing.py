"""Which groups take a new version at a pace, and so which jobs have rollouts."""

from roust_protocol.model.job import Group, Job


def paced_groups(job: Job) -> list[Group]:
    return [group for group in job.groups if not job.is_batch and job.update_of(group).max_parallel]


def has_rollout(job: Job) -> bool:
    return bool(paced_groups(job))
