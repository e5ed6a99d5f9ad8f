"""The cluster itself: its servers, its leader, the caller's token, and collecting its garbage."""

from starlette.responses import Response

from roust_gateway.call import Call
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json, date
from roust_protocol import __version__
from roust_protocol.commands import CollectGarbage
from roust_protocol.gateway_config import GatewayConfig
from roust_protocol.model.members import Server

routes = Routes()


@routes.get("/v1/status/leader")
async def leader(call: Call) -> object:
    name = (await call.client.cluster()).leader
    return next((server.address for server in await _servers(call) if server.name == name), name)


@routes.get("/v1/status/peers")
async def peers(call: Call) -> object:
    return [server.address for server in await _servers(call)]


@routes.get("/v1/regions")
async def regions(call: Call) -> object:
    await call.client.own_token()
    return ["global"]


@routes.get("/v1/agent/health")
async def health(call: Call) -> object:
    await call.client.cluster()
    return {"server": {"ok": True, "message": "ok"}}


@routes.get("/v1/agent/members")
async def members(call: Call) -> object:
    listed = [_member(server, status) for server, status in (await _servers(call)).items()]
    return {"ServerName": _config(call).me.name, "ServerRegion": "global", "ServerDC": "", "Members": listed}


@routes.get("/v1/agent/self")
async def this_server(call: Call) -> object:
    me, cluster = _config(call).me, await call.client.cluster()
    config = {
        "NodeName": me.name,
        "Region": "global",
        "Version": {"Version": __version__},
        "Server": {"Enabled": True},
        "Client": {"Enabled": False},
        "ACL": {"Enabled": True},
        "UI": {"Enabled": False, "ShowCLIHints": False},
    }
    stats = {"nomad": {"server": "true", "leader": str(cluster.leader == me.name).lower()}}
    return {"config": config, "member": _member(me, "alive"), "stats": stats}


@routes.get("/v1/acl/token/self")
async def own_token(call: Call) -> object:
    token = await call.client.own_token()
    return {
        "AccessorID": token.id,
        "Name": token.name,
        "Type": "management" if token.rights.allow("management") else "client",
        "Policies": str(token.rights).split(),
        "Global": True,
        "CreateTime": date(token.created_at),
        "ExpirationTime": date(token.expires_at),
    }


@routes.put("/v1/system/gc")
async def collect_garbage(call: Call) -> object:
    await call.command(CollectGarbage())
    return Response()


@routes.put("/v1/system/reconcile/summaries")
async def reconcile_summaries(call: Call) -> object:
    """Summaries are counted from the allocs, so they cannot drift."""
    await call.client.own_token()
    return Response()


async def _servers(call: Call) -> dict[Server, str]:
    """With their statuses. The dev cluster's servers report none."""
    config, leader = _config(call), (await call.client.cluster()).leader
    reported = {each.server: "alive" if each.up else "failed" for each in await call.client.health()}
    heard = (config.me.name, leader)
    return reported or {s: "alive" if s.name in heard else "unknown" for s in (config.me, *config.peers)}


def _member(server: Server, status: str) -> Json:
    tags = {"role": "nomad", "region": "global", "port": str(server.port), "build": __version__}
    return {
        "Name": f"{server.name}.global",
        "Addr": server.host,
        "Port": server.port,
        "Status": status,
        "Tags": tags,
    }


def _config(call: Call) -> GatewayConfig:
    config: GatewayConfig = call.http.app.state.config
    return config
