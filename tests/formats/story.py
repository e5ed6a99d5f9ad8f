"""The cluster that the fixtures are taken from. It ends up with every kind of record."""

import contextlib

from msgspec.structs import replace

from roust import Update
from roust_protocol.commands import RunJob
from roust_protocol.keys import Key
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import JobSource
from tests.sim.cluster import SETTINGS, Sim
from tests.sim.jobs import batch, service

_AT_ONCE = Update(min_healthy_time=0)


@contextlib.contextmanager
def told():
    with contextlib.closing(Sim(settings=replace(SETTINGS, frame_size=1500), servers=1)) as sim:
        sim.client.enrol_node("n1", Key("user"))
        sim.join("n1")
        sim.client.run_job(service("web", env={"PASSWORD": "swordfish"}, update=_AT_ONCE))
        backup = sim.client.backup()
        sim.client.run_job(service("held", update=_AT_ONCE))
        sim.run_for(1)
        sim.restore(backup)
        sim.run_until(lambda: not sim.truth.cluster.recovering)

        sim.client.call(RunJob(batch("work", takes=0.1), source=JobSource('job "work" {}')), Outcome)
        sim.run_for(3)
        sim.client.create_token("reader", "read@prod", ttl=3600)
        sim.client.create_token("revoked", "node-read")
        sim.client.revoke_token("revoked")
        sim.client.apply_node_pool("gpu", algorithm="spread")
        sim.client.drain_node("n1", deadline=600)
        sim.run_for(1)
        yield sim
