import pytest
from msgspec.structs import replace

from roust import NotFound, Parameterized, Periodic, Refused
from roust_agent.environment import interpolate
from roust_protocol.model.job import MAX_PAYLOAD_BYTES
from roust_server.controllers import launches
from tests.sim.jobs import batch


def parameterized(job_id="work", *, takes=5, **rules):
    return replace(batch(job_id, takes=takes), parameterized=Parameterized(**rules))


def given(sim, job):
    sim.join("n1")
    sim.client.run_job(job)


def test_a_dispatch_runs_a_copy_with_its_payload_meta_and_priority(sim):
    given(sim, replace(parameterized(meta_required=("a",), meta_optional=("b", "c")), meta={"b": "usual"}))
    child = sim.client.dispatch_job("work", b"\0\xff", meta={"a": "1"}, id_prefix="x", priority=70).subject
    assert child.startswith("work/dispatch-x-18000000")
    assert sim.client.wait(child).parent == "work"
    (task,) = sim.promises.tasks
    job = task.launch.assignment.job
    assert (job.id, job.payload, job.priority) == (child, b"\0\xff", 70)
    assert job.meta_of(job.groups[0], task.launch.task) == {"a": "1", "b": "usual", "c": ""}


@pytest.mark.parametrize(
    ("rules", "dispatch", "words"),
    [
        ({"payload": "required"}, {}, "requires a payload"),
        ({"payload": "forbidden"}, {"payload": b"x"}, "forbids a payload"),
        ({}, {"payload": b"x" * (MAX_PAYLOAD_BYTES + 1)}, "the limit is 16384"),
        ({"meta_required": ("size",)}, {}, "lacks required meta keys: size"),
        ({"meta_optional": ("size",)}, {"meta": {"sise": "1"}}, 'did you mean "size"'),
        ({"meta_optional": ("size",)}, {"meta": {"size": "\0"}}, "U\\+0000"),
        ({}, {"id_prefix": "../x"}, "cannot be part of a job's id"),
    ],
)
def test_a_bad_dispatch_makes_no_child(sim, rules, dispatch, words):
    sim.client.run_job(parameterized(**rules))
    with pytest.raises(Refused, match=words):
        sim.client.dispatch_job("work", **dispatch)
    assert not sim.client.job_children("work")


def test_a_token_makes_one_child_across_leaders_until_that_is_gone(sim):
    given(sim, parameterized())
    first = sim.client.dispatch_job("work", idempotency_token="t")
    sim.kill(sim.leader)
    sim.settle()
    again = sim.client.dispatch_job("work", idempotency_token="t")
    assert again.unchanged and again.subject == first.subject and len(sim.promises.tasks) == 1
    assert not sim.client.dispatch_job("work", idempotency_token="other").unchanged
    sim.client.stop_job(first.subject, purge=True)
    assert not sim.client.dispatch_job("work", idempotency_token="t").unchanged


def test_children_are_collected_and_a_parent_only_once_stopped(sim):
    given(sim, parameterized())
    sim.client.wait(sim.client.dispatch_job("work").subject)
    sim.client.collect_garbage()
    assert [(job.key.id, job.status, job.children.dead) for job in sim.client.jobs()] == [
        ("work", "running", 0)
    ]
    sim.client.stop_job("work")
    with pytest.raises(Refused, match="is stopped"):
        sim.client.dispatch_job("work")
    sim.client.collect_garbage()
    assert not sim.client.jobs()


def test_a_child_outlives_changes_to_its_parent(sim):
    given(sim, parameterized(takes=30))
    child = sim.client.dispatch_job("work").subject
    sim.client.scale_job("work", 2)
    wider = sim.client.dispatch_job("work").subject
    sim.client.stop_job("work", purge=True)
    sim.settle(quiet=40)
    assert [[task.succeeded for task in sim.ever_ran(job)] for job in (child, wider)] == [
        [True],
        [True, True],
    ]


def test_a_stopped_child_is_run_again_with_its_payload(sim):
    given(sim, parameterized())
    child = sim.client.dispatch_job("work", b"data").subject
    sim.client.wait(child)
    sim.client.stop_job(child)
    sim.client.revert_job(child, 0)
    sim.client.wait(child)
    assert [task.launch.assignment.job.payload for task in sim.ever_ran(child)] == [b"data", b"data"]


def test_no_submission_makes_or_unmakes_a_child(sim):
    given(sim, parameterized())
    with pytest.raises(Refused, match="only the servers give"):
        sim.client.run_job(replace(batch("work/dispatch-1"), parent="work"))
    child = sim.client.dispatch_job("work", b"data").subject
    with pytest.raises(Refused, match="only the servers give"):
        sim.client.run_job(replace(sim.client.job_detail(child).version.spec, payload=b"other"))
    with pytest.raises(Refused, match="is a child"):
        sim.client.run_job(replace(batch(child), periodic=Periodic(cron="@daily")))
    with pytest.raises(Refused, match="dispatch its parent"):
        sim.client.dispatch_job(child)
    sim.client.run_job(batch(child, 2))
    assert sim.client.job_detail(child).version.spec.payload == b"data"


def test_dispatching_a_periodic_job_makes_a_schedule_with_that_payload(sim):
    name = "w" * 128
    given(sim, replace(parameterized(name), periodic=Periodic(cron="*/20 * * * * * *")))
    sim.run_for(25)
    assert not sim.client.job_children(name)
    child = sim.client.dispatch_job(name, b"data", id_prefix="p" * 64).subject
    sim.run_for(20)
    (task,) = sim.promises.tasks
    job = task.launch.assignment.job
    assert (job.id, job.payload) == (f"{child}/periodic-1800000040", b"data")
    sim.client.scale_job(job.id, 2)  # its id is within the limit


def test_a_child_that_only_its_node_knows_finishes_after_a_restore(sim):
    given(sim, parameterized(takes=60))
    backup = sim.client.backup()
    child = sim.client.dispatch_job("work").subject
    sim.run_for(5)
    sim.restore(backup)
    sim.settle(quiet=70)
    assert [task.succeeded for task in sim.promises.tasks] == [True]
    assert sim.client.job(child).status == "dead"


def test_a_dispatchers_meta_stays_text_and_the_jobs_own_is_interpolated(sim):
    sim.client.run_job(replace(parameterized(meta_optional=("a", "b")), meta={"b": "${secret}"}))
    text = "${secret} ${ env.secret } $${secret} $$${secret} ${${secret}} ${a:-b} ${unknown} ${"
    meta = sim.client.job_detail(sim.client.dispatch_job("work", meta={"a": text}).subject).version.spec.meta
    assert [interpolate(meta[key], {"secret": "told"}) for key in "ab"] == [text, "told"]


def test_a_mistyped_name_tells_a_dispatcher_of_no_other_job(sim):
    sim.client.run_job(batch("payroll"))
    dispatcher = sim.client_with("dispatch-job")
    for launch in dispatcher.dispatch_job, dispatcher.force_launch:
        with pytest.raises(NotFound) as refusal:
            launch("payrol")
        assert "payroll" not in str(refusal.value)


def test_unfinished_dispatches_do_not_pile_up_without_limit(monkeypatch, sim):
    monkeypatch.setattr(launches, "MAX_UNFINISHED_CHILDREN", 2)
    sim.client.run_job(parameterized())
    first, _ = (sim.client.dispatch_job("work", idempotency_token=token).subject for token in "ab")
    with pytest.raises(Refused, match="limit of 2 unfinished children"):
        sim.client.dispatch_job("work")
    assert sim.client.dispatch_job("work", idempotency_token="a").subject == first

    sim.join("n1")
    sim.settle()
    assert not sim.client.dispatch_job("work").unchanged


def test_the_latest_children_are_listed_without_the_rest(sim):
    given(sim, parameterized(takes=1))
    children = []
    for prefix in "zyxw":
        sim.run_for(3)
        children.append(sim.client.dispatch_job("work", id_prefix=prefix).subject)
    assert [view.key.id for view in sim.client.job_children("work", latest=3)] == children[1:]
