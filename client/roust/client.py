"""The cluster's commands and queries, as async methods."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Literal, TypeVar

from roust.transport import PATIENCE, Transport
from roust_protocol import requests
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential
from roust_protocol.errors import Unreachable
from roust_protocol.files import context_path, roust_home
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Alloc, Cluster, Drain, Evaluation, JobVersion, Outcome
from roust_protocol.views import JobView, LogChunk, NodeView

T = TypeVar("T")

_CONNECT_PATIENCE = 2.0
_LONG_POLL = 5.0


class Client:
    """Methods raise NotFound, Refused or Unreachable.

    Allocs go by id, the start of an id, `job[index]` or `job.group[index]`. A `watch_` method yields the
    present answer, and then a new one whenever it may have changed.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, context: Path | None = None, *, patience: float = PATIENCE
    ) -> AsyncIterator["Client"]:
        """Uses the context in `ROUST_HOME` by default. A call waits `patience` seconds for a leader."""
        context = context or context_path(roust_home())
        if not context.exists():
            raise Unreachable(
                f"there is no cluster to talk to ({context} is missing); `roust dev up` starts one"
            )
        credential = Credential.load(context)
        async with aclosing(await Connection.open(credential, _CONNECT_PATIENCE)) as bus:
            yield cls(Transport(bus, credential.name, patience))

    async def cluster(self) -> Cluster:
        return await self._call(requests.GetCluster(), Cluster)

    async def run_job(self, job: Job) -> Outcome:
        from roust_protocol.model.validation import check_job  # reads start sooner without it

        check_job(job)  # the leader checks too, but this raises SpecError with each problem apart
        return await self._call(requests.RunJob(job), Outcome)

    async def scale_job(self, job: str, count: int, *, group: str = "") -> Outcome:
        return await self._call(requests.ScaleJob(_key(job), group, count), Outcome)

    async def stop_job(self, job: str, *, purge: bool = False) -> Outcome:
        return await self._call(requests.StopJob(_key(job), purge), Outcome)

    async def jobs(self) -> list[JobView]:
        return await self._call(requests.ListJobs(), list[JobView])

    async def job(self, job: str) -> JobView:
        return await self._call(requests.GetJob(_key(job)), JobView)

    async def job_versions(self, job: str) -> list[JobVersion]:
        return await self._call(requests.ListVersions(_key(job)), list[JobVersion])

    async def job_allocs(self, job: str) -> list[Alloc]:
        return await self._call(requests.ListJobAllocs(_key(job)), list[Alloc])

    async def job_evaluations(self, job: str) -> list[Evaluation]:
        return await self._call(requests.ListEvaluations(_key(job)), list[Evaluation])

    def watch_jobs(self) -> AsyncIterator[list[JobView]]:
        return self._watch(requests.ListJobs(), list[JobView])

    def watch_job(self, job: str) -> AsyncIterator[JobView]:
        return self._watch(requests.GetJob(_key(job)), JobView)

    async def evaluation(self, evaluation: str) -> Evaluation:
        return await self._call(requests.GetEvaluation(evaluation), Evaluation)

    def watch_evaluation(self, evaluation: str) -> AsyncIterator[Evaluation]:
        return self._watch(requests.GetEvaluation(evaluation), Evaluation)

    async def alloc(self, alloc: str) -> Alloc:
        return await self._call(requests.GetAlloc(alloc), Alloc)

    def watch_alloc(self, alloc: str) -> AsyncIterator[Alloc]:
        return self._watch(requests.GetAlloc(alloc), Alloc)

    async def stop_alloc(self, alloc: str) -> Outcome:
        """Stop it and replace it, on another node if one has room."""
        return await self._call(requests.ActOnAlloc(alloc, "stop"), Outcome)

    async def restart_alloc(self, alloc: str, *, task: str = "") -> Outcome:
        return await self._call(requests.ActOnAlloc(alloc, "restart", task), Outcome)

    async def signal_alloc(self, alloc: str, signal: str, *, task: str = "") -> Outcome:
        return await self._call(requests.ActOnAlloc(alloc, "signal", task, signal), Outcome)

    async def logs(
        self,
        alloc: str,
        *,
        task: str = "",
        stream: Literal["stdout", "stderr"] = "stdout",
        offset: int = 0,
        follow: bool = False,
    ) -> AsyncIterator[bytes]:
        """A task's output from the offset on (from the end, if negative). Following ends with the task."""
        found = await self.alloc(alloc)  # a name such as web[0] could come to mean another alloc
        while True:
            read = requests.ReadLog(found.id, task, stream, offset)
            try:
                chunk, _ = await self._transport.call(read, LogChunk, wait=_LONG_POLL if follow else 0)
            except Unreachable as error:
                raise Unreachable(f"{error}, and that {found.node}'s agent is") from None
            if chunk.data:
                yield chunk.data
            if chunk.ended or (chunk.caught_up and not follow):
                return
            offset = chunk.offset

    async def nodes(self) -> list[NodeView]:
        return await self._call(requests.ListNodes(), list[NodeView])

    async def node(self, node: str) -> NodeView:
        return await self._call(requests.GetNode(node), NodeView)

    async def node_allocs(self, node: str) -> list[Alloc]:
        """Those that have not exited."""
        return await self._call(requests.ListNodeAllocs(node), list[Alloc])

    def watch_nodes(self) -> AsyncIterator[list[NodeView]]:
        return self._watch(requests.ListNodes(), list[NodeView])

    def watch_node(self, node: str) -> AsyncIterator[NodeView]:
        return self._watch(requests.GetNode(node), NodeView)

    async def drains(self) -> list[Drain]:
        """The holders of the drain lock and its queue, in order."""
        return await self._call(requests.ListDrains(), list[Drain])

    async def drain_node(self, node: str, *, deadline: float | None = None, force: bool = False) -> Outcome:
        """Queue for a turn. After `deadline` seconds, or if forced, the drain stops everything at once."""
        return await self._call(requests.DrainNode(node, deadline, force), Outcome)

    async def cancel_drain(self, node: str, *, keep_ineligible: bool = False) -> Outcome:
        return await self._call(requests.CancelDrain(node, keep_ineligible), Outcome)

    async def set_eligibility(self, node: str, eligible: bool) -> Outcome:
        return await self._call(requests.SetEligibility(node, eligible), Outcome)

    async def purge_node(self, node: str) -> Outcome:
        return await self._call(requests.PurgeNode(node), Outcome)

    async def _call(self, body: requests.Command | requests.Query, kind: type[T]) -> T:
        return (await self._transport.call(body, kind))[0]

    async def _watch(self, query: requests.Query, kind: type[T]) -> AsyncIterator[T]:
        index = None
        while True:
            value, index = await self._transport.call(query, kind, index, 0 if index is None else _LONG_POLL)
            yield value


def _key(job: str) -> JobKey:
    return JobKey("default", job)
