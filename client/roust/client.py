"""The cluster's commands and queries, as async methods."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal, TypeVar

from roust.administrator import Administrator
from roust.context import connected
from roust.transport import PATIENCE, Transport
from roust_protocol import requests
from roust_protocol.errors import Unreachable
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.records import Alloc, Drain, Evaluation, JobVersion, Outcome
from roust_protocol.views import JobView, LogChunk, NodeView

T = TypeVar("T")

_LONG_POLL = 5.0


class Client(Administrator):
    """Methods raise NotFound, Refused (or its kind Denied) or Unreachable.

    Allocs go by id, the start of an id, `job[index]` or `job.group[index]`. A `watch_` method yields the
    present answer, and then a new one whenever it may have changed.
    """

    def __init__(self, transport: Transport, namespace: str = "default") -> None:
        super().__init__(transport)
        self.namespace = namespace

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        context: Path | None = None,
        *,
        token: str | None = None,
        namespace: str | None = None,
        patience: float = PATIENCE,
    ) -> AsyncIterator["Client"]:
        """By default with $ROUST_TOKEN, else the context in $ROUST_HOME, and in $ROUST_NAMESPACE.

        A call waits `patience` seconds for a leader.
        """
        async with connected(context, token) as bus:
            namespace = namespace or os.environ.get("ROUST_NAMESPACE") or "default"
            yield cls(Transport(bus, patience), namespace)

    def in_namespace(self, namespace: str) -> "Client":
        """It shares this client's connection. `*` is for listing the jobs of all."""
        return Client(self._transport, namespace)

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

    async def alloc(self, alloc: str) -> Alloc:
        return await self._call(requests.GetAlloc(self.namespace, alloc), Alloc)

    def watch_alloc(self, alloc: str) -> AsyncIterator[Alloc]:
        return self._watch(requests.GetAlloc(self.namespace, alloc), Alloc)

    async def stop_alloc(self, alloc: str) -> Outcome:
        """Stop it and replace it, on another node if one has room."""
        return await self._call(requests.ActOnAlloc(self.namespace, alloc, "stop"), Outcome)

    async def restart_alloc(self, alloc: str, *, task: str = "") -> Outcome:
        return await self._call(requests.ActOnAlloc(self.namespace, alloc, "restart", task), Outcome)

    async def signal_alloc(self, alloc: str, signal: str, *, task: str = "") -> Outcome:
        return await self._call(requests.ActOnAlloc(self.namespace, alloc, "signal", task, signal), Outcome)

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
        while True:
            read = requests.ReadLog(self.namespace, alloc, task, stream, offset)
            try:
                chunk, _ = await self._transport.call(read, LogChunk, wait=_LONG_POLL if follow else 0)
            except Unreachable as error:
                raise Unreachable(f"{error}, and that the agent of the alloc's node is") from None
            if chunk.data:
                yield chunk.data
            if chunk.ended or (chunk.caught_up and not follow):
                return
            alloc, offset = chunk.alloc, chunk.offset  # a name such as web[0] could come to mean another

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

    async def _watch(self, query: requests.Query, kind: type[T]) -> AsyncIterator[T]:
        index = None
        while True:
            value, index = await self._transport.call(query, kind, index, 0 if index is None else _LONG_POLL)
            yield value

    def _key(self, job: str) -> JobKey:
        return JobKey(self.namespace, job)
