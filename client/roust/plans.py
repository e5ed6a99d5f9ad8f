"""Seeing what running a job would do."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from roust.jobs import Jobs
from roust_protocol.job_plan import JobPlan
from roust_protocol.model.job import Job
from roust_protocol.requests import PlanJob

if TYPE_CHECKING:
    from roust_protocol.hcl import JobFile


class Plans(Jobs):
    async def plan(
        self, job: "Job | JobFile", *, check_index: int | None = None, preserve_counts: bool = False
    ) -> JobPlan:
        """What `run_job` would do with these arguments. It changes nothing, and raises what that would."""
        run = self._submission(job, check_index, preserve_counts)
        return await self._call(PlanJob(replace(run, source=None)), JobPlan)
