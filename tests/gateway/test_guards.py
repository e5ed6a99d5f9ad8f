"""What the gateway refuses. tests/conformance has what it serves."""

import asyncio
import json
import re
import socket
import ssl
from contextlib import aclosing, suppress

import httpx
from msgspec.structs import replace

from roust import Resources
from roust_gateway.app import _BLOCKING, _STREAMING
from roust_gateway.bodies import MAX_BODY
from roust_gateway.heads import MAX_HEAD
from roust_protocol.credentials import Credential
from roust_protocol.keys import Key
from roust_protocol.nomad_json import encode_job
from tests.cluster.harness import until

ENDPOINTS = [(e.methods[0], e.path) for routes in (*_BLOCKING, *_STREAMING) for e in routes.endpoints]
NO_SUCH_ID = "00000000-0000-0000-0000-000000000000"
FOR_ANY_TOKEN = re.compile("/v1/(status|regions|agent|acl|validate|jobs/parse|system/reconcile)")


def token(secret):
    return {"X-Nomad-Token": secret}


async def statuses(http, secret, alloc=NO_SUCH_ID, body=None):
    replies = {}
    for method, path in ENDPOINTS:
        named = re.sub(r"\{job:path\}", "secret-job", path)
        named = re.sub(r"\{.*?\}", "node-1" if "/node/" in path else alloc, named)
        params = {"version": 0, "task": "main", "type": "stdout", "path": "/", "node_id": "node-1"}
        request = http.build_request(method, named, headers=token(secret), params=params, json=body or {})
        async with aclosing(await http.send(request, stream=True)) as reply:
            replies[method, path] = reply.status_code, await anext(reply.aiter_text(), "")
    return replies


async def test_no_endpoint_answers_without_a_token_of_this_cluster(cluster, http):
    real = Credential.load(cluster.dev.context)
    node = cluster.authority.for_node("node-1", cluster.urls)
    for secret in ("", NO_SUCH_ID, real.token[:-9], node.token):
        assert {status for status, _ in (await statuses(http, secret)).values()} == {403}
    forged = await http.get("/v1/regions", headers=token(replace(real, seed=Key("user").seed).token))
    assert (forged.status_code, forged.text[:17]) == (403, "Permission denied")


async def test_a_token_of_another_namespace_learns_and_changes_nothing(cluster, http):
    start = await cluster.run("secret-job")
    await cluster.client.apply_namespace("other")
    outsider = await cluster.client.create_token("", "write@other")
    body = {"Job": encode_job(cluster.job("secret-job", count=2)), "Count": 2, "Eligibility": "ineligible"}
    body |= {"Text": "secret", "NodeID": "node-1", "Meta": {"a": "b"}}

    for (method, path), (status, text) in (await statuses(http, outsider.secret, start.alloc, body)).items():
        assert status in (200, 400, 403, 404), (path, text)
        if status == 200 and not FOR_ANY_TOKEN.match(path):
            assert "secret-job" not in text and "node-1" not in text, path
            assert method == "GET" or path.startswith("/v1/search"), path

    assert (await cluster.client.job("secret-job")).version == 0
    assert (await cluster.client.alloc(start.alloc)).progress.obeyed == 0
    assert (await cluster.client.node("node-1")).node.eligible


async def test_a_revoked_token_is_refused_at_once_even_in_a_wait(cluster, http):
    reader = await cluster.client.create_token("reader", "read")
    first = await http.get("/v1/jobs", headers=token(reader.secret))
    wait = {"index": first.headers["X-Nomad-Index"], "wait": "50s"}
    waiting = asyncio.create_task(http.get("/v1/jobs", headers=token(reader.secret), params=wait))

    await cluster.client.revoke_token("reader")
    await cluster.client.run_job(cluster.job("secret-job"))

    assert (await waiting).status_code == 403
    assert (await http.get("/v1/regions", headers=token(reader.secret))).status_code == 403


async def test_a_token_cannot_choose_where_the_gateway_connects(cluster, http):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        bait.setblocking(False)
        aimed = replace(Credential.load(cluster.dev.context), servers=("{}:{}".format(*bait.getsockname()),))

        assert (await http.get("/v1/jobs", headers=token(aimed.token))).status_code == 200


async def test_a_bad_body_is_refused_with_its_cause(http):
    async def endless():
        for _ in range(2 * MAX_BODY // 2**16):
            yield b" " * 2**16

    for content, status, cause in (
        (b"{", 400, "not JSON"),
        (b'{"Job": "\xff"}', 400, "not JSON"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b"[]", 400, "Expected `object`"),
        (b'{"job": {"ID": "x"}, "enforceindex": 3}', 400, "$.EnforceIndex"),
        (endless(), 413, "limit of 8 MB"),
    ):
        reply = await http.put("/v1/jobs", content=content)
        assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    assert (await http.get("/v1/jobs")).json() == []


async def exchange(http, data):
    reader, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
    writer.write(data)
    try:
        return await asyncio.wait_for(reader.readline(), 20)
    except ConnectionResetError:
        return b"reset"
    finally:
        writer.close()


async def test_an_oversized_request_is_refused_before_it_has_all_been_sent(http):
    head = f"PUT /v1/jobs HTTP/1.1\r\nHost: x\r\nX-Nomad-Token: {http.headers['X-Nomad-Token']}\r\n"

    assert b" 413 " in await exchange(http, f"{head}Content-Length: {MAX_BODY + 1}\r\n\r\n".encode())
    unending = await exchange(http, f"{head}X: {'y' * 2 * MAX_HEAD}".encode())
    assert b" 400 " in unending or unending == b"reset"


async def test_a_huge_count_and_a_runaway_for_are_refused(cluster, http):
    huge = await http.put("/v1/jobs", json={"Job": encode_job(cluster.job("x", count=10**9))})
    assert (huge.status_code, "50000" in huge.text) == (400, True), huge.text

    loops = "[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1]]]"
    runaway = await http.put(
        "/v1/jobs/parse", json={"JobHCL": f'job "x" {{\n priority = length({loops})\n}}'}
    )
    assert runaway.status_code == 400


async def test_parsing_reads_no_file_of_the_server(http, tmp_path):
    (tmp_path / "private").write_text("hunter2")

    reply = await http.put(
        "/v1/jobs/parse", json={"JobHCL": f'job "x" {{\n name = file("{tmp_path}/private")\n}}'}
    )

    assert (reply.status_code, "hunter2" in reply.text) == (400, False)


async def test_users_text_stays_text_in_paths_and_headers(cluster, http):
    names = ["a/summary", "b%2Fc", "é-ü?#"]
    for name in names:
        await cluster.client.run_job(cluster.job(name, count=0))

    found, params = [], {"per_page": 1}
    while "per_page" in params:
        page = await http.get("/v1/jobs", params=params)
        found += (job["ID"] for job in page.json())
        params = params | {"next_token": t} if (t := page.headers.get("X-Nomad-NextToken")) else {}

    assert found == names
    for name, path in zip(names, ("a%2Fsummary", "b%252Fc", "%C3%A9-%C3%BC%3F%23"), strict=True):
        assert (await http.get(f"/v1/job/{path}")).json()["ID"] == name


async def test_a_server_speaks_tls_and_env_says_how_to_trust_it(production):
    await production.up(nodes=0)

    async def serving():
        return (await production.client.health())[0].http

    await until(serving)
    env = json.loads(production.roust("env", "--json").stdout)
    trust, headers = ssl.create_default_context(cafile=env["NOMAD_CACERT"]), token(env["NOMAD_TOKEN"])

    async def leader():
        with suppress(httpx.TransportError):
            async with httpx.AsyncClient(verify=trust, headers=headers, trust_env=False) as http:
                return (await http.get(f"{env['NOMAD_ADDR']}/v1/status/leader")).json()

    assert env["NOMAD_ADDR"].startswith("https://")
    assert await until(leader) == f"127.0.0.1:{production.ports['server-1']}"

    killed = production.children("server-1")["gateway"]
    killed.kill()
    await until(lambda: production.children("server-1").get("gateway", killed) != killed)
    assert await until(leader)


async def test_a_slip_in_a_script_acts_on_nothing(cluster, http):
    start = await cluster.run("web")

    for method, path, body, cause in (
        ("PUT", f"allocation/{start.alloc[:1]}/stop", {}, "all 36 characters"),
        ("PUT", "client/allocation/web[0]/signal", {}, "all 36 characters"),
        ("GET", "job//allocations", None, "missing job ID"),
        ("DELETE", "job/web?namespace=*", None, "one namespace"),
        ("DELETE", "job/web?eval_priority=90", None, "eval_priority is not supported"),
        ("PUT", "job/web/revert", {}, "JobVersion"),
        ("PUT", "job/web/revert", {"JobVersion": 0, "JobID": "db"}, "does not match"),
        ("PUT", "job/web/scale", {"Count": 2, "Error": True}, "not supported"),
        ("PUT", "job/web/evaluate", {"EvalOptions": {"ForceReschedule": True}}, "alloc stop"),
        ("GET", "jobs?next_token=junk", None, "no page starts"),
    ):
        reply = await http.request(method, f"/v1/{path}", json=body)
        assert (reply.status_code, cause in reply.text) == (400, True), (path, reply.text)

    (alloc,) = await cluster.client.job_allocs("web")
    assert (alloc.desired, alloc.version, alloc.progress.obeyed) == ("run", 0, 0)


async def test_a_blocked_evaluation_can_be_followed_to_its_end(cluster, http):
    job = cluster.job("big", resources=Resources(memory=10**9))
    path = f"/v1/evaluation/{(await cluster.client.run_job(job)).evaluation}"

    async def blocked_id():
        return (await http.get(path)).json()["BlockedEval"]

    twin = f"/v1/evaluation/{await until(blocked_id)}"
    assert (await http.get(twin)).json()["Status"] == "blocked"
    await cluster.client.stop_job("big")
    assert (await http.get(twin)).json()["Status"] == "canceled"


async def test_the_head_of_a_stream_leaves_its_connection_usable(http):
    assert (await http.head("/v1/event/stream")).status_code == 200
    assert (await http.get("/v1/regions", timeout=20)).json() == ["global"]


async def test_a_wait_is_not_shared_between_tokens(cluster, http):
    await cluster.client.apply_namespace("other")
    outsider = await cluster.client.create_token("", "read@other")
    await cluster.client.run_job(cluster.job("secret-job", count=0))
    index = (await http.get("/v1/jobs", params={"namespace": "*"})).headers["X-Nomad-Index"]
    wait = {"namespace": "*", "index": int(index) + 1000, "wait": "2s"}

    ours, theirs = await asyncio.gather(
        http.get("/v1/jobs", params=wait), http.get("/v1/jobs", params=wait, headers=token(outsider.secret))
    )

    assert ([job["ID"] for job in ours.json()], theirs.json()) == (["secret-job"], [])
