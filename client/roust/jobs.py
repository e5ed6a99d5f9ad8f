"""The client's methods for jobs and their evaluations."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from roust.caller import Caller
from roust_protocol import commands, queries
from roust_protocol.errors import Refused
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Alloc, Evaluation, JobSource, JobVersion, Submission
from roust_protocol.views import JobDetail, JobView, Page, Rollout

if TYPE_CHECKING:
    from roust_protocol.hcl import JobFile


class Jobs(Caller):
    async def run_job(
        self, job: "Job | JobFile", *, check_index: int | None = None, preserve_counts: bool = False
    ) -> Outcome:
        """In the job's own namespace. A file's text is kept with the version.

        Raises Conflict unless the job has this `check_index`, where 0 stands for no job.
        """
        return await self._call(self._submission(job, check_index, preserve_counts), Outcome)

    def _submission(
        self, job: "Job | JobFile", check_index: int | None, preserve_counts: bool
    ) -> commands.RunJob:
        from roust_protocol.model.validation import check_job  # reads start sooner without it

        if not (isinstance(job, Job) or hasattr(job, "source")):
            raise TypeError(
                f"run_job takes a Job, not a {type(job).__name__}; `load_job` reads one from a file"
            )
        spec, source = (job, None) if isinstance(job, Job) else (job.job, job.source)
        if spec.namespace == "default" and self.namespace not in (
            "default",
            "*",
        ):  # most likely, it names none
            raise Refused(
                f'job "{spec.id}" is in namespace "default", and this client in "{self.namespace}";'
                ' set the job\'s namespace, or use `in_namespace("default")`'
            )
        check_job(spec)  # the leader checks too, but this raises SpecError with each problem apart
        return commands.RunJob(spec, check_index, preserve_counts, source)

    async def dispatch_job(
        self,
        job: str,
        payload: bytes = b"",
        *,
        meta: dict[str, str] | None = None,
        idempotency_token: str = "",
        id_prefix: str = "",
        priority: int | None = None,
    ) -> Outcome:
        """Run a parameterized job once. The outcome's subject is the id of the child that does the work.

        If a child has the token already, the outcome names that one, and is `unchanged`.
        """
        dispatch = commands.DispatchJob(
            self._key(job), payload, meta or {}, idempotency_token, id_prefix, priority
        )
        return await self._call(dispatch, Outcome)

    async def force_launch(self, job: str) -> Outcome:
        """Launch a periodic job now. The outcome's subject is the child's id."""
        return await self._call(commands.ForceLaunch(self._key(job)), Outcome)

    async def revert_job(self, job: str, version: int, *, prior_version: int | None = None) -> Outcome:
        """Run an earlier version again, as a new one; if given `prior_version`, only from that."""
        return await self._call(commands.RevertJob(self._key(job), version, prior_version), Outcome)

    async def scale_job(
        self, job: str, count: int, *, group: str = "", check_index: int | None = None
    ) -> Outcome:
        """A job's only group need not be named."""
        scale = commands.ScaleJob(self._key(job), group, count, check_index=check_index)
        return await self._call(scale, Outcome)

    async def evaluate_job(self, job: str) -> Outcome:
        """Have the scheduler look at it again."""
        return await self._call(commands.EvaluateJob(self._key(job)), Outcome)

    async def stop_job(self, job: str, *, purge: bool = False) -> Outcome:
        return await self._call(commands.StopJob(self._key(job), purge), Outcome)

    async def jobs(self, *, prefix: str = "", limit: int | None = None) -> list[JobView]:
        """By id."""
        return await self._list(queries.PageJobs(self.namespace, prefix=prefix), Page[JobView], limit)

    async def job_children(self, job: str, *, latest: int | None = None) -> list[JobView]:
        """Those of a periodic or parameterized job that have yet to be collected, oldest first.

        The `latest` few, up to 1,000, take read-job. All of them take list-jobs.
        """
        if latest is not None:
            return await self._call(queries.ListChildren(self._key(job), latest), list[JobView])
        children = (view for view in await self.jobs(prefix=f"{job}/") if view.parent == job)
        return sorted(children, key=lambda view: view.created_index)

    async def job(self, job: str) -> JobView:
        return await self._call(queries.GetJob(self._key(job)), JobView)

    async def job_detail(self, job: str, version: int | None = None) -> JobDetail:
        """How it stands, with the specification of one version: by default the current one."""
        return await self._call(queries.GetJobDetail(self._key(job), version), JobDetail)

    async def job_source(self, job: str, version: int | None = None) -> JobSource:
        """The file that a version was run from. Raises NotFound if there was none."""
        return (await self._call(queries.GetSource(self._key(job), version), Submission)).source

    async def job_rollouts(self, job: str) -> list[Rollout]:
        """Oldest first."""
        return await self._call(queries.ListRollouts(self._key(job)), list[Rollout])

    async def job_versions(self, job: str) -> list[JobVersion]:
        return await self._call(queries.ListVersions(self._key(job)), list[JobVersion])

    async def job_allocs(self, job: str) -> list[Alloc]:
        return await self._call(queries.ListJobAllocs(self._key(job)), list[Alloc])

    async def job_evaluations(self, job: str) -> list[Evaluation]:
        return await self._call(queries.ListEvaluations(self._key(job)), list[Evaluation])

    def watch_jobs(self) -> AsyncIterator[list[JobView]]:
        return self._watch(queries.ListJobs(self.namespace), list[JobView])

    def watch_job(self, job: str) -> AsyncIterator[JobView]:
        return self._watch(queries.GetJob(self._key(job)), JobView)

    async def evaluations(
        self, *, prefix: str = "", job: str = "", limit: int | None = None
    ) -> list[Evaluation]:
        """Newest first, or by falling id if there is a prefix."""
        query = queries.PageEvaluations(self.namespace, job, prefix=prefix, reverse=True)
        return await self._list(query, Page[Evaluation], limit)

    async def evaluation(self, evaluation: str) -> Evaluation:
        return await self._call(queries.GetEvaluation(self.namespace, evaluation), Evaluation)

    def watch_evaluation(self, evaluation: str) -> AsyncIterator[Evaluation]:
        return self._watch(queries.GetEvaluation(self.namespace, evaluation), Evaluation)

    def _key(self, job: str) -> JobKey:
        return JobKey(self.namespace, job)
