"""Node pools, with their nodes and jobs."""

from typing import Any, Literal

from msgspec import field
from starlette.responses import Response

from roust_gateway.bodies import Body, decoded
from roust_gateway.call import Call
from roust_gateway.endpoints.jobs import job_stubs
from roust_gateway.endpoints.nodes import node_stubs
from roust_gateway.endpoints.scheduling import refuse_no_oversubscription
from roust_gateway.errors import HttpError
from roust_gateway.listings import listing_by_name
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json, indexes
from roust_protocol.commands import ApplyNodePool, DeleteNodePool
from roust_protocol.errors import quoted
from roust_protocol.model.records import Labels
from roust_protocol.model.scheduling import EVERY_POOL, NodePool
from roust_protocol.queries import GetNodePool, ListNodePools

routes = Routes()

_NOMADS_TTL = (0, "", "0s", "24h", "24h0m0s", 24 * 3600 * 10**9)  # which its example and its replies hold


class _Pool(Body):
    name: str = ""
    description: str = ""
    meta: Labels = {}
    scheduler_configuration: dict[str, Any] = {}
    node_identity_ttl: int | str = field(name="NodeIdentityTTL", default=0)


class _PoolScheduling(Body):
    scheduler_algorithm: Literal["", "binpack", "spread"] = ""
    memory_oversubscription_enabled: bool = True


@routes.get("/v1/node/pools")
async def list_pools(call: Call) -> object:
    return listing_by_name(call, map(_shape, await call.watch(ListNodePools(), list[NodePool])))


@routes.get("/v1/node/pool/{name}")
async def read(call: Call) -> object:
    return _shape(await call.watch(GetNodePool(call.part("name")), NodePool))


@routes.get("/v1/node/pool/{name}/nodes")
async def nodes(call: Call) -> object:
    name = call.part("name")
    return await node_stubs(call, lambda node: name in (EVERY_POOL, node.fingerprint.pool))


@routes.get("/v1/node/pool/{name}/jobs")
async def jobs(call: Call) -> object:
    name = call.part("name")
    return await job_stubs(call, lambda view: view.node_pool == name)


@routes.put("/v1/node/pools")
@routes.put("/v1/node/pool/{name}")
async def apply(call: Call) -> object:
    body = await call.body(_Pool)
    if call.http.path_params and body.name != call.part("name"):
        raise HttpError(400, f"Node pool name does not match request path: the body has {quoted(body.name)}")
    if body.node_identity_ttl not in _NOMADS_TTL:
        raise HttpError(400, "NodeIdentityTTL is not supported; leave it out, as nodes renew by themselves")
    scheduling = decoded(_PoolScheduling, body.scheduler_configuration)
    refuse_no_oversubscription(scheduling.memory_oversubscription_enabled)
    algorithm = scheduling.scheduler_algorithm or None
    await call.command(ApplyNodePool(body.name, body.description, body.meta, algorithm))
    return Response()


@routes.delete("/v1/node/pool/{name}")
async def delete(call: Call) -> object:
    await call.command(DeleteNodePool(call.part("name")))
    return Response()


def _shape(pool: NodePool) -> Json:
    return {
        "Name": pool.name,
        "Description": pool.description,
        "Meta": pool.meta or None,
        "SchedulerConfiguration": pool.algorithm and {"SchedulerAlgorithm": pool.algorithm},
        **indexes(pool),
    }
