import json
import time
from contextlib import contextmanager

from tests.conformance import jobs
from tests.conformance.api import PATIENCE, assert_error, assert_has
from tests.conformance.differences import Difference


@contextmanager
def events(api, since, *topics, **query):
    def each(response):
        deadline = time.monotonic() + PATIENCE
        for line in response.iter_lines():
            assert time.monotonic() < deadline, "only heartbeats came"
            yield from json.loads(line).get("Events", [])

    with api.http.stream("GET", "event/stream", params={"index": since, "topic": topics} | query) as response:
        assert response.status_code == 200
        yield each(response)


def first(stream, topic, **fields):
    """The next event of that topic whose record has these fields."""
    return next(e for e in stream if e["Topic"] == topic and fields.items() <= e["Payload"][topic].items())


def test_a_jobs_life_comes_as_it_happens(api):
    since, job = api.register(jobs.idle())["JobModifyIndex"], jobs.service()
    name = job["ID"]
    with events(api, since) as stream:
        index = api.register(job)["JobModifyIndex"]
        assert_has(
            first(stream, "Job", ID=name), Type="JobRegistered", Key=name, Namespace="default", Index=index
        )
        running = first(stream, "Allocation", JobID=name, ClientStatus="running")
        assert_has(running, Type="AllocationUpdated", Key=running["Payload"]["Allocation"]["ID"])
        assert name in running["FilterKeys"]
        whole = bool(running["Payload"]["Allocation"].get("AllocatedResources"))
        assert whole == Difference.EVENTS(nomad=True, roust=False)
        assert name in first(stream, "Deployment", JobID=name, Status="successful")["FilterKeys"]
        api.delete(f"job/{name}")
        assert_has(first(stream, "Job", ID=name, Stop=True), Type="JobDeregistered")


def test_the_past_is_replayed_by_topic_and_key(api):
    since = api.register(jobs.idle())["JobModifyIndex"]
    reply = api.register(job := jobs.batch())
    with events(api, since, f"Job:{job['ID']}") as stream:
        assert_has(next(stream), Topic="Job", Key=job["ID"], Index=reply["JobModifyIndex"])
    with events(api, since, f"Allocation:{job['ID']}") as stream:
        assert_has(next(stream)["Payload"]["Allocation"], JobID=job["ID"])
    with events(api, since, "Evaluation") as stream:
        assert_has(
            first(stream, "Evaluation", ID=reply["EvalID"], Status="complete"), Type="EvaluationUpdated"
        )


def test_events_keep_to_their_namespace(api, namespace):
    since = api.register(theirs := jobs.idle(Namespace=namespace))["JobModifyIndex"]
    api.register(ours := jobs.idle())
    for asked, job in {"default": ours, namespace: theirs, "*": theirs}.items():
        with events(api, since, "Job", namespace=asked) as stream:
            assert_has(next(stream), Key=job["ID"])


def test_a_drain_is_an_event(api, node):
    since = api.post(f"node/{node['ID']}/drain", {"DrainSpec": {"Deadline": 3600 * jobs.SECOND}})["Index"]
    with events(api, since, f"Node:{node['ID']}") as stream:
        assert_has(
            first(stream, "Node", SchedulingEligibility="ineligible"), Type="NodeDrain", Key=node["ID"]
        )


def test_a_bad_subscription_is_refused(api):
    assert_error(api.http.get("event/stream", params={"topic": "a:b:c"}), 400, "topic")
    assert_error(api.http.get("event/stream", params={"index": "x"}), 400, "index")
