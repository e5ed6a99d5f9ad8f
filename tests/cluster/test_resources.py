"""Tasks really get their ports, cores, devices and payloads."""

import asyncio
import os
import sys
from pathlib import Path

from msgspec.structs import replace

from roust import Resources
from roust_agent.config import AgentConfig, NodeDevice
from roust_cli.dev.layout import free_ports
from roust_protocol.credentials import Credential
from roust_protocol.files import read_json, write_json
from roust_protocol.model.job import Parameterized
from roust_protocol.model.networking import Network, Port
from roust_protocol.model.placement import Device
from roust_protocol.model.storage import DispatchPayload
from tests.cluster.harness import until

# A static port is bound on the node's address, and a dynamic one on an address that all nodes share.
SERVER = """
import os, select, socket
env = os.environ
listeners = [
    socket.create_server((env["NOMAD_IP_fixed"], int(env["NOMAD_PORT_fixed"]))),
    socket.create_server(("127.0.0.1", int(env["NOMAD_PORT_any"]))),
]
print("listening", flush=True)
while True:
    for listener in select.select(listeners, [], [])[0]:
        with listener.accept()[0] as peer:
            peer.sendall(env["NOMAD_ALLOC_ID"].encode())
"""


def configure(cluster, **settings):
    path = Path(cluster.agent().config)
    config, credential = read_json(path, tuple[AgentConfig, Credential])
    write_json(path, (replace(config, **settings), credential))


async def answer_at(address, port):
    reader, writer = await asyncio.open_connection(address, port)
    try:
        return (await reader.read()).decode()
    finally:
        writer.close()


async def test_a_copy_on_each_dev_node_binds_the_same_static_port_and_a_dynamic_one(start_cluster):
    cluster = await start_cluster(3)
    static = Port(label="fixed", static=free_ports(1)[0])
    job = cluster.job("web", count=3, config={"command": sys.executable, "args": ["-c", SERVER]})
    network = Network(static_ports=(static,), dynamic_ports=(Port(label="any"),))
    await cluster.client.run_job(replace(job, groups=(replace(job.groups[0], networks=(network,)),)))

    allocs = await until(lambda: cluster.client.job_allocs("web"))
    assert len(allocs) == 3
    for alloc in allocs:
        assert await anext(cluster.client.logs(alloc.id, follow=True)) == b"listening\n"
        fixed, dynamic = alloc.grant.ports
        assert await answer_at(fixed.address, static.static) == alloc.id
        assert await answer_at("127.0.0.1", dynamic.number) == alloc.id


async def test_a_task_keeps_its_core_and_device_and_does_not_start_without_them(start_cluster):
    cluster = await start_cluster()

    async def reboot(*ids):
        cluster.dev.member("node-1").kill()
        configure(cluster, devices=(NodeDevice(name="acme/gpu", ids=ids, env="VISIBLE"),))
        await cluster.dev.start("node-1")

    await reboot("g0", "g1")
    script = 'echo "$VISIBLE $ROUST_DEVICES_gpu $NOMAD_CPU_CORES" > "$OUT/given"; note start; exec sleep 600'
    resources = Resources(cores=1, memory=10, devices=(Device(name="gpu"),))
    first = await cluster.run("train", script, resources=resources)
    core = min(os.sched_getaffinity(0))
    assert os.sched_getaffinity(first.pid) == {core}

    await reboot("g1", "g0")
    assert (await cluster.noted("start", "train", 2)).alloc == first.alloc
    assert (cluster.out / "given").read_text() == f"g0 g0 {core}\n"

    await reboot("g1")
    await cluster.alloc_becomes(first.alloc, "failed", "complete")  # as the node or the leader sees it first
    assert [note.alloc for note in cluster.notes("start")].count(first.alloc) == 2


async def test_a_dispatched_task_finds_its_payload_and_its_parent(cluster):
    script = 'echo "$NOMAD_JOB_PARENT_ID"; cat "$NOMAD_TASK_DIR/in/data"'
    job = cluster.job("render", script, type="batch", dispatch_payload=DispatchPayload(file="in/data"))
    await cluster.client.run_job(replace(job, parameterized=Parameterized()))

    child = (await cluster.client.dispatch_job("render", payload=b"\0\xff\r\n")).subject
    (alloc,) = await until(lambda: cluster.client.job_allocs(child))
    await cluster.alloc_becomes(alloc.id, "complete", "failed")
    assert await cluster.output(alloc.id) == b"render\n\0\xff\r\n"
