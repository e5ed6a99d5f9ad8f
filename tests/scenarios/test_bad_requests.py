import msgspec
import pytest

from roust import Refused
from roust_protocol import subjects
from roust_protocol.commands import MAX_SOURCE_BYTES, RunJob
from roust_protocol.model.records import JobSource
from roust_protocol.node_messages import Hello
from roust_protocol.requests import Reply, Request
from tests.sim.jobs import service
from tests.sim.loop import Process


def ask(sim, data):
    """As a client that does not check what it sends."""
    sim.client.cluster()
    link = sim.network.link(Process(sim.loop, "careless"))
    asking = link.process.spawn(link.request(subjects.from_client("careless"), data, 5))
    sim.run_until(lambda: asking.done())
    return msgspec.msgpack.decode(asking.result(), type=Reply)


def test_a_job_past_the_limits_never_reaches_the_log(sim):
    job = service("web")
    for _ in range(500):
        job.groups[0].tasks[0].config["args"] = [job.groups[0].tasks[0].config.get("args")]
    reply = ask(sim, msgspec.msgpack.encode(Request("1", RunJob(job))))
    assert "nested more than 16 deep" in reply.failure.message
    assert not sim.truth.receipts


def test_an_oversized_source_never_reaches_the_log(sim):
    half = "x" * (MAX_SOURCE_BYTES // 2)
    request = Request("1", RunJob(service("web"), source=JobSource(half, variables=half)))
    assert "source is" in ask(sim, msgspec.msgpack.encode(request)).failure.message
    assert not sim.truth.receipts


@pytest.mark.parametrize("data", [b"", b"garbage", b"\x91" * 100_000, b"\x82\xa2id\xa1\xff"], ids=len)
def test_a_malformed_request_is_refused(sim, data):
    assert "the request is malformed" in ask(sim, data).failure.message


@pytest.mark.parametrize("count", [-1, 50_001, 2**62, 10**30])
def test_an_impossible_count_is_refused(sim, count):
    sim.client.run_job(service("web"))
    with pytest.raises(Refused):
        sim.client.scale_job("web", count)
    assert sim.client.job("web").version == 0


def test_a_name_that_is_not_text_is_refused(sim):
    with pytest.raises(Refused, match="cannot be sent"):
        sim.client.job("\udcff")


@pytest.mark.parametrize(
    ("args", "refusal"), [([1] * 60_000, "more problems"), (["a"] * 600_000, "the limit is")]
)
def test_a_huge_job_gets_a_short_refusal(sim, args, refusal):
    job = service("web")
    job.groups[0].tasks[0].config["args"] = args
    message = ask(sim, msgspec.msgpack.encode(Request("1", RunJob(job)))).failure.message
    assert refusal in message and len(message) < 30_000


def test_a_node_that_keeps_changing_its_mind_leaves_nothing_behind(sim):
    sim.join("n1", "n2")
    link = sim.network.links["n1"]
    for number in range(100):
        hello = Hello(msgspec.structs.replace(sim.machines["n1"].fingerprint, pool=f"pool-{number}"))
        sim.network.send(link, subjects.from_node("n1"), msgspec.msgpack.encode(hello), "")
    sim.client.run_job(service("web", 2))
    assert [alloc.node for alloc in sim.allocs("web")] == ["n2", "n2"]
    assert len(sim.truth.columns.kinds) <= 20 and not sim.storage.locks
