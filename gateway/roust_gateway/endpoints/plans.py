"""Planning a job."""

from roust_gateway.call import Call
from roust_gateway.endpoints.submissions import WithJob, job_in
from roust_gateway.routes import Routes
from roust_gateway.shapes.plans import job_plan
from roust_protocol.commands import RunJob
from roust_protocol.job_plan import JobPlan
from roust_protocol.requests import PlanJob

routes = Routes()


class _Planning(WithJob):
    diff: bool = False


@routes.put("/v1/job/{job:path}/plan")
async def plan(call: Call) -> object:
    body = await call.body(_Planning)
    found, call.index = await call.client.call(PlanJob(RunJob(job_in(body, call))), JobPlan)
    return job_plan(found, body.diff, call.index)
