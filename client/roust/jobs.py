"""The client's methods for jobs and their evaluations."""

from collections.abc import AsyncIterator

from roust.caller import Caller
from roust_protocol import requests
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Alloc, Evaluation, JobVersion, Outcome
from roust_protocol.views import JobView


class Jobs(Caller):
    async def run_job(self, job: Job) -> Outcome:
        from roust_protocol.model.validation import check_job  # reads start sooner without it

        check_job(job)  # the leader checks too, but this raises SpecError with each problem apart
        return await self._call(requests.RunJob(job), Outcome)

    async def scale_job(self, job: str, count: int, *, group: str = "") -> Outcome:
        return await self._call(requests.ScaleJob(self._key(job), group, count), Outcome)

    async def stop_job(self, job: str, *, purge: bool = False) -> Outcome:
        return await self._call(requests.StopJob(self._key(job), purge), Outcome)

    async def jobs(self) -> list[JobView]:
        return await self._call(requests.ListJobs(self.namespace), list[JobView])

    async def job(self, job: str) -> JobView:
        return await self._call(requests.GetJob(self._key(job)), JobView)

    async def job_versions(self, job: str) -> list[JobVersion]:
        return await self._call(requests.ListVersions(self._key(job)), list[JobVersion])

    async def job_allocs(self, job: str) -> list[Alloc]:
        return await self._call(requests.ListJobAllocs(self._key(job)), list[Alloc])

    async def job_evaluations(self, job: str) -> list[Evaluation]:
        return await self._call(requests.ListEvaluations(self._key(job)), list[Evaluation])

    def watch_jobs(self) -> AsyncIterator[list[JobView]]:
        return self._watch(requests.ListJobs(self.namespace), list[JobView])

    def watch_job(self, job: str) -> AsyncIterator[JobView]:
        return self._watch(requests.GetJob(self._key(job)), JobView)

    async def evaluation(self, evaluation: str) -> Evaluation:
        return await self._call(requests.GetEvaluation(self.namespace, evaluation), Evaluation)

    def watch_evaluation(self, evaluation: str) -> AsyncIterator[Evaluation]:
        return self._watch(requests.GetEvaluation(self.namespace, evaluation), Evaluation)

    def _key(self, job: str) -> JobKey:
        return JobKey(self.namespace, job)
