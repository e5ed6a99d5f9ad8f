"""Reading deployments."""

from contextlib import suppress

from roust_gateway.call import Call
from roust_gateway.listings import listing
from roust_gateway.routes import Routes
from roust_gateway.shapes.deployments import deployment
from roust_protocol.errors import NotFound
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.queries import GetRollout, ListRollouts, PageRollouts
from roust_protocol.views import Page, Rollout

routes = Routes()


@routes.get("/v1/deployments")
async def list_deployments(call: Call) -> object:
    return await listing(
        call, PageRollouts(call.namespace), Page[Rollout], lambda page: [[deployment(r)] for r in page.rows]
    )


@routes.get("/v1/deployment/{id}")
async def read(call: Call) -> object:
    return deployment(await call.watch(GetRollout(EVERY_NAMESPACE, call.part("id")), Rollout))


@routes.get("/v1/job/{job:path}/deployments")
async def of_job(call: Call) -> object:
    return list(map(deployment, await _rollouts(call)))


@routes.get("/v1/job/{job:path}/deployment")
async def latest(call: Call) -> object:
    rollouts = await _rollouts(call)
    return deployment(rollouts[-1]) if rollouts else None


async def _rollouts(call: Call) -> list[Rollout]:
    with suppress(NotFound):
        return await call.watch(ListRollouts(call.job), list[Rollout])
    return []
