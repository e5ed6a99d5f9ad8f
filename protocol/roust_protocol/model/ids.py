"""Ids that follow from names, so that anyone can work them out with no lookup."""

from hashlib import shake_128

from roust_protocol.model.job import JobKey


def node_id(name: str) -> str:
    return _derived("node", name)


def rollout_id(job: JobKey, version_index: int) -> str:
    return _derived("rollout", job.namespace, job.id, str(version_index))


def as_uuid(digits: str) -> str:
    """From 32 hexadecimal digits."""
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def _derived(*parts: str) -> str:
    return as_uuid(shake_128("\0".join(parts).encode()).hexdigest(16))
