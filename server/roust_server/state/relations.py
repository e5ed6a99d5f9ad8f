"""How jobs stand to each other, and to the nodes."""

from roust_protocol.model.job import JobKey
from roust_server.state.job_state import JobState


class Relations:
    def __init__(self) -> None:
        self.per_node: dict[JobKey, None] = {}  # system and sysbatch jobs that are not stopped

    def put(self, job: JobState) -> None:
        """Whenever the job's head or a version changes. Its current version may have yet to come."""
        if job.head.version not in job.versions:
            return
        if job.spec.type in ("system", "sysbatch") and not job.head.stopped:
            self.per_node[job.head.key] = None
        else:
            self.per_node.pop(job.head.key, None)

    def remove(self, job: JobState) -> None:
        self.per_node.pop(job.head.key, None)
