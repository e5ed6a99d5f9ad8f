"""Reading jobs, and acting on those that exist. A job's id may hold slashes, so its bare path is last."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from msgspec import field

from roust_gateway.bodies import Body, decoded
from roust_gateway.call import Call
from roust_gateway.endpoints.submissions import register
from roust_gateway.errors import HttpError
from roust_gateway.listings import Rows, listing
from roust_gateway.routes import Routes
from roust_gateway.shapes import jobs as shapes
from roust_gateway.shapes.diffs import job_diff
from roust_protocol import commands, queries
from roust_protocol.errors import NotFound, quoted
from roust_protocol.job_diff import diff_jobs
from roust_protocol.model.progress import Count
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import JobVersion, Submission
from roust_protocol.views import JobDetail, JobView, Page

routes = Routes()


class _Reversion(Body):
    job_version: Count
    job_id: str = field(name="JobID", default="")
    enforce_prior_version: Count | None = None


class _Scaling(Body):
    count: int | None = None
    target: dict[str, Any] = {}
    message: str = ""
    job_modify_index: Count = 0
    error: bool = False


class _Evaluating(Body):
    eval_options: dict[str, Any] = {}


class _EvalOptions(Body):
    force_reschedule: bool = False


class _Target(Body):
    group: str = ""


@routes.get("/v1/jobs")
async def job_stubs(call: Call, is_wanted: Callable[[JobView], bool] = lambda _: True) -> object:
    with_meta = call.flag("meta")

    def shape(page: Page[JobView]) -> Rows:
        index = call.index or 0
        return [[shapes.job_stub(view, index, with_meta)] if is_wanted(view) else [] for view in page.rows]

    return await listing(call, queries.PageJobs(call.namespace), Page[JobView], shape, shapes.job_fields)


@routes.get("/v1/job/{job:path}/summary")
async def summary(call: Call) -> object:
    view = await call.watch(queries.GetJob(call.job), JobView)
    return shapes.job_summary(view, call.index or 0)


@routes.get("/v1/job/{job:path}/versions")
async def versions(call: Call) -> object:
    call.refuse("diff_tag")
    kept, view = await _versions_and_view(call)
    kept.reverse()
    pairs = list(pairwise(kept))
    if call.text("diff_version"):
        base = await call.ask(queries.GetVersion(call.job, call.number("diff_version")), JobVersion)
        pairs = [(version, base) for version in kept]
    diffs = (job_diff(diff_jobs(old.spec, new.spec)) for new, old in pairs)
    return {
        "Versions": [shapes.whole_job(view, version) for version in kept],
        "Diffs": (list(diffs) or None) if call.flag("diffs") else None,
        "Index": call.index,
    }


@routes.get("/v1/job/{job:path}/submission")
async def submission(call: Call) -> object:
    if not call.text("version"):
        raise HttpError(400, "Unable to parse job submission version parameter: add ?version=N")
    try:
        source = await call.watch(queries.GetSource(call.job, call.number("version")), Submission)
        version = await call.ask(queries.GetVersion(call.job, source.version), JobVersion)
    except NotFound as error:
        raise HttpError(404, f"job source not found: {error}") from None
    return shapes.job_submission(source, version)


@routes.get("/v1/job/{job:path}/scale")
async def scale_status(call: Call) -> object:
    view = await call.watch(queries.GetJob(call.job), JobView)
    kept = await call.ask(queries.ListVersions(call.job), list[JobVersion])
    return shapes.scale_status(view, kept)


@routes.put("/v1/job/{job:path}/scale")
async def scale(call: Call) -> object:
    body = await call.body(_Scaling)
    if body.count is None or body.error:
        raise HttpError(400, "a scaling that only leaves a note is not supported; give a Count, and no Error")
    group = decoded(_Target, body.target).group
    return await _act(
        call, commands.ScaleJob(call.job, group, body.count, body.message, body.job_modify_index or None)
    )


@routes.put("/v1/job/{job:path}/revert")
async def revert(call: Call) -> object:
    body = await call.body(_Reversion)
    if body.job_id not in ("", call.job.id):
        raise HttpError(400, f"Job ID does not match: the body has {quoted(body.job_id)}")
    return await _act(call, commands.RevertJob(call.job, body.job_version, body.enforce_prior_version))


@routes.put("/v1/job/{job:path}/evaluate")
async def evaluate(call: Call) -> object:
    if decoded(_EvalOptions, (await call.body(_Evaluating)).eval_options).force_reschedule:
        raise HttpError(400, "ForceReschedule is not supported; `nomad alloc stop` replaces a failed alloc")
    return await _act(call, commands.EvaluateJob(call.job))


@routes.get("/v1/job/{job:path}")
async def read(call: Call) -> object:
    detail = await call.watch(queries.GetJobDetail(call.job), JobDetail)
    return shapes.whole_job(detail.view, detail.version)


@routes.delete("/v1/job/{job:path}")
async def stop(call: Call) -> object:
    call.refuse("eval_priority")
    with suppress(NotFound):
        return await _act(call, commands.StopJob(call.job, call.flag("purge")))
    return shapes.job_outcome(Outcome(), 0)


routes.put("/v1/job/{job:path}")(register)


async def _versions_and_view(call: Call) -> tuple[list[JobVersion], JobView]:
    try:
        kept = await call.watch(queries.ListVersions(call.job), list[JobVersion])
    except NotFound as error:
        raise HttpError(404, f"job versions not found: {error}") from None
    return kept, await call.ask(queries.GetJob(call.job), JobView)


async def _act(call: Call, command: commands.Command) -> object:
    outcome = await call.command(command)
    return shapes.job_outcome(outcome, call.index or 0)
