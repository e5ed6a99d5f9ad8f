"""Allocs: every way of listing them, reading one, and stopping, restarting or signalling it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Literal

from roust_gateway.bodies import Body
from roust_gateway.call import Call
from roust_gateway.listings import Rows, listing
from roust_gateway.routes import Routes
from roust_gateway.shapes.allocs import alloc_stub, whole_alloc
from roust_gateway.shapes.jobs import whole_job
from roust_gateway.shapes.resources import allocated_resources
from roust_protocol import queries
from roust_protocol.commands import ActOnAlloc
from roust_protocol.errors import Denied, NotFound
from roust_protocol.model.job import JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import Alloc
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.reasons import Preempted
from roust_protocol.views import AllocDetail, AllocPage, JobDetail, Rollout

routes = Routes()

_AT_ONCE = 32

_Details = dict[tuple[JobKey, int], JobDetail]


class _Restart(Body):
    task_name: str = ""


class _Signal(Body):
    task: str = ""
    signal: str = ""


@routes.get("/v1/allocations")
async def list_allocs(call: Call) -> object:
    return await _stubs(call, queries.PageAllocs(call.namespace))


@routes.get("/v1/job/{job:path}/allocations")
async def of_job(call: Call) -> object:
    return await _stubs(call, queries.PageAllocs(call.namespace, job=call.job.id))


@routes.get("/v1/evaluation/{id}/allocations")
async def of_evaluation(call: Call) -> object:
    return await _stubs(call, queries.PageAllocs(EVERY_NAMESPACE, evaluation=call.part("id")))


@routes.get("/v1/deployment/allocations/{id}")
async def of_deployment(call: Call) -> object:
    with suppress(NotFound):
        rollout = await call.ask(queries.GetRollout(EVERY_NAMESPACE, call.part("id")), Rollout)
        return await _stubs(
            call, queries.PageAllocs(rollout.job.namespace, job=rollout.job.id), rollout.version
        )
    return []


@routes.get("/v1/node/{id}/allocations")
async def of_node(call: Call) -> object:
    async def shape(page: AllocPage) -> Rows:
        details = await _details(call, page.rows)
        jobs = {key: whole_job(detail.view, detail.version) for key, detail in details.items()}
        keyed = ((alloc, (alloc.job, alloc.version)) for alloc in page.rows)
        return [[whole_alloc(a, details[key].version, jobs[key])] if key in jobs else [] for a, key in keyed]

    with suppress(NotFound):
        return await listing(
            call, queries.PageAllocs(EVERY_NAMESPACE, node=call.part("id")), AllocPage, shape
        )
    return []


@routes.get("/v1/allocation/{id}")
async def read(call: Call) -> object:
    detail = await call.watch(queries.GetAllocDetail(EVERY_NAMESPACE, call.part("id")), AllocDetail)
    shown = whole_alloc(detail.alloc, detail.job.version, whole_job(detail.job.view, detail.job.version))
    return shown | {"PreemptedByAllocation": await _preemptor_of(call, detail.alloc)}


@routes.put("/v1/allocation/{id}/stop")
async def stop(call: Call) -> object:
    outcome = await _act(call, "stop")
    return {"EvalID": outcome.evaluation, "Index": call.index}


@routes.put("/v1/client/allocation/{id}/restart")
async def restart(call: Call) -> object:
    await _act(call, "restart", (await call.body(_Restart)).task_name)
    return {}


@routes.put("/v1/client/allocation/{id}/signal")
async def signal(call: Call) -> object:
    body = await call.body(_Signal)
    await _act(call, "signal", body.task, body.signal or "SIGKILL")
    return {}


async def _preemptor_of(call: Call, alloc: Alloc) -> str:
    """It is placed only once its room is free, so no record can name it at the eviction."""
    because, exited_at = alloc.stopped_because, alloc.exited_at
    if not isinstance(because, Preempted) or because.by is None or exited_at is None:
        return ""
    with suppress(NotFound, Denied):
        job = because.by.job
        page = await call.ask(queries.PageAllocs(job.namespace, job=job.id, node=alloc.node), AllocPage)
        return next((a.id for a in page.rows if a.group_key == because.by and a.created_at >= exited_at), "")
    return ""


async def _act(
    call: Call, kind: Literal["stop", "restart", "signal"], task: str = "", signal: str = ""
) -> Outcome:
    namespace = await call.namespace_of(call.part("id"))
    return await call.command(ActOnAlloc(namespace, call.part("id"), kind, task, signal))


async def _stubs(call: Call, query: queries.PageAllocs, version: int | None = None) -> object:
    with suppress(NotFound):
        return await listing(call, query, AllocPage, partial(_as_stubs, call, version))
    return []


async def _as_stubs(call: Call, version: int | None, page: AllocPage) -> Rows:
    types, with_tasks, rows = dict(page.job_types), call.flag("task_states", True), Rows()
    details = await _details(call, page.rows) if call.flag("resources") else {}
    for alloc in page.rows:
        stub, detail = (
            alloc_stub(alloc, types[alloc.job], with_tasks),
            details.get((alloc.job, alloc.version)),
        )
        if detail and (group := detail.version.spec.group(alloc.group)):
            stub["AllocatedResources"] = allocated_resources(alloc, group)
        rows.append([stub] if version in (None, alloc.version) else [])
    return rows


async def _details(call: Call, allocs: list[Alloc]) -> _Details:
    """Those of a job that is purged meanwhile are left out."""
    details, wanted = _Details(), iter({(alloc.job, alloc.version) for alloc in allocs})

    async def fetch() -> None:
        for key in wanted:
            with suppress(NotFound):
                details[key] = await call.ask(queries.GetJobDetail(*key), JobDetail)

    await asyncio.gather(*(fetch() for _ in range(min(len(allocs), _AT_ONCE))))
    return details
