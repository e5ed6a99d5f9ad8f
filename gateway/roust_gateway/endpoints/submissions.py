"""Endpoints that take a job: running, validating and parsing it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec import field

from roust_gateway.bodies import Body, decoded
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.jobs import job_outcome
from roust_protocol.commands import RunJob
from roust_protocol.errors import SpecError, quoted
from roust_protocol.model.job import Job
from roust_protocol.model.progress import Count
from roust_protocol.model.records import JobSource
from roust_protocol.model.validation import check_job
from roust_protocol.nomad_json import decode_job

routes = Routes()

_parser = ThreadPoolExecutor(1)  # one at a time leaves half of the processor to all else


class WithJob(Body):
    job: dict[str, Any] | None = None
    namespace: str = ""


class _Registration(WithJob):
    enforce_index: bool = False
    job_modify_index: Count = 0
    preserve_counts: bool = False
    preserve_resources: bool = False
    eval_priority: int = 0
    submission: dict[str, Any] | None = None


class _Submission(Body):
    source: str = ""
    format: str = "hcl2"
    variable_flags: dict[str, str] = {}
    variables: str = ""


class _Parsing(Body):
    text: str = field(name="JobHCL", default="")
    variables: str = ""
    canonicalize: bool = False


@routes.put("/v1/jobs")
async def register(call: Call) -> object:
    body = await call.body(_Registration)
    job = job_in(body, call)
    if body.preserve_resources:
        raise HttpError(400, "PreserveResources is not supported; write the resources into the job")
    if body.eval_priority:
        raise HttpError(400, "EvalPriority is not supported; a job is evaluated at its own priority")
    source = None
    if body.submission and (given := decoded(_Submission, body.submission)).source:
        source = JobSource(given.source, given.format, given.variable_flags, given.variables)
    check_index = body.job_modify_index if body.enforce_index else None
    outcome = await call.command(RunJob(job, check_index, body.preserve_counts, source, always_evaluate=True))
    return job_outcome(outcome, call.index or 0)


@routes.put("/v1/validate/job")
async def validate(call: Call) -> object:
    await call.client.own_token()
    body, problems, warnings = await call.body(WithJob), list[str](), list[str]()
    try:
        warnings += map(str, check_job(job_in(body, call)))
    except SpecError as error:
        problems += map(str, error.problems)
    return {
        "DriverConfigValidated": True,
        "ValidationErrors": problems or None,
        "Error": "\n".join(problems),
        "Warnings": "\n".join(warnings),
    }


@routes.put("/v1/jobs/parse")
async def parse(call: Call) -> object:
    await call.client.own_token()
    body = await call.body(_Parsing)
    return await asyncio.wrap_future(_parser.submit(_parsed, body))


def _parsed(body: _Parsing) -> object:
    from roust_protocol.hcl import parse_job  # the gateway starts sooner without it

    return parse_job(body.text, variables=body.variables, canonicalize=body.canonicalize)


def job_in(body: WithJob, call: Call) -> Job:
    """As in Nomad, the request's namespace overrides the job's."""
    if body.job is None:
        raise HttpError(400, 'Job must be specified: send {"Job": {...}}')
    data = body.job
    if namespace := call.text("namespace") or body.namespace:
        data = {key: value for key, value in data.items() if key.lower() != "namespace"}
    job = decode_job(data, namespace=namespace or call.namespace)
    if "job" in call.http.path_params and job.id != call.part("job"):
        raise HttpError(400, f"Job ID does not match name: the body has {quoted(job.id)}")
    return job
