"""Making the children of parameterized and periodic jobs."""

from typing import Annotated

from msgspec import Meta, field

from roust_gateway.bodies import Body
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json
from roust_protocol.commands import DispatchJob, ForceLaunch
from roust_protocol.errors import quoted
from roust_protocol.model.receipts import Outcome

routes = Routes()


class _Dispatch(Body):
    job_id: str = field(name="JobID", default="")
    payload: bytes = b""
    meta: dict[str, str] = {}
    id_prefix_template: str = ""
    priority: Annotated[int, Meta(ge=0, le=100)] = 0


@routes.put("/v1/job/{job:path}/dispatch")
async def dispatch(call: Call) -> object:
    body, token = await call.body(_Dispatch), call.text("idempotency_token")
    if body.job_id not in ("", call.job.id):
        raise HttpError(400, f"Job ID does not match: the body has {quoted(body.job_id)}")
    outcome = await call.command(
        DispatchJob(call.job, body.payload, body.meta, token, body.id_prefix_template, body.priority or None)
    )
    return {
        "DispatchedJobID": outcome.subject,
        "JobCreateIndex": outcome.job_index,
        **_evaluation(call, outcome),
    }


@routes.put("/v1/job/{job:path}/periodic/force")
async def force(call: Call) -> object:
    return _evaluation(call, await call.command(ForceLaunch(call.job)))


def _evaluation(call: Call, outcome: Outcome) -> Json:
    created = outcome.job_index if outcome.evaluation else 0
    return {"EvalID": outcome.evaluation, "EvalCreateIndex": created, "Index": call.index}
