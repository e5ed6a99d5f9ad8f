"""What operators say about scheduling, for the cluster and its node pools."""

from typing import Literal

from roust_protocol.model.job import JobType
from roust_protocol.model.records import Record

Algorithm = Literal["binpack", "spread"]

EVERY_POOL = "all"


class Scheduling(Record, frozen=True):
    algorithm: Algorithm = "binpack"
    preempting: tuple[JobType, ...] = ("system",)  # the types of job that may evict others
    created_index: int = 1
    modified_index: int = 1


class NodePool(Record, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    algorithm: Algorithm | None = None  # the cluster's, if None
    created_index: int = 1
    modified_index: int = 1
