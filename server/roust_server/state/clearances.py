"""The nodes on which room is being cleared for an urgent job."""

from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Evaluation


class Clearances:
    def track(self, job: JobKey, evaluation: Evaluation | None) -> None:
        """With the job's open evaluation, whenever that changes."""
