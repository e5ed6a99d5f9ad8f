"""The Python API against a real dev cluster. Its page's examples run in test_docs."""

import inspect
import signal
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import msgspec
import pytest

import roust as api
from roust import (
    BlockingClient,
    Client,
    JobFailed,
    NotFound,
    OutOfRoom,
    Refused,
    RoustError,
    TimedOut,
    load_job,
)
from roust_protocol import queries
from roust_protocol.files import context_path
from roust_protocol.model.declaration import Block, declared_fields
from tests.cli.program import EXAMPLES

SLOW_HEALTH = 'update { min_healthy_time = "1m" }'
FOR_DAEMONS = ("call", "enrol_node", "add_server")


@pytest.fixture
def client(roust):
    with BlockingClient.connect(context_path(roust.home), namespace="default") as client:
        yield client


def test_a_timeout_says_what_was_waited_for(roust, client):
    client.run_job(load_job(roust.job_file(count=2, group=SLOW_HEALTH)))
    client.run_job(load_job(roust.job_file("big", type="batch", memory=5000)))
    with pytest.raises(OutOfRoom, match="3 short of memory"):
        client.wait("big", "placed")
    with pytest.raises(TimedOut, match=r'waited 1s for job "big" to finish: .*no room for 1 alloc'):
        client.wait("big", timeout=1)
    with pytest.raises(TimeoutError, match='job "web" to be healthy: it has 0 of 2 allocs healthy'):
        client.wait("web", timeout=1)


def test_a_task_that_exits_with_2_is_not_taken_for_a_lack_of_room(roust, client):
    never_again = "reschedule {\nattempts = 0\n}"
    client.run_job(load_job(roust.job_file("sums", "exit 2", type="batch", group=never_again)))
    with pytest.raises(JobFailed, match="Exit Code: 2") as failure:
        client.wait("sums")
    assert (failure.type, failure.value.exit_code) == (JobFailed, 2)


def test_waiting_ends_at_once_if_it_is_pointless(roust, client):
    client.run_job(load_job(roust.job_file(group=SLOW_HEALTH)))
    client.scale_job("web", 2)
    with pytest.raises(JobFailed, match="superseded by version 1"):
        client.wait("web", version=0)
    with pytest.raises(Refused, match="never finishes"):
        client.wait("web", "finished")
    with pytest.raises(Refused, match="choose from placed, started"):
        client.wait("web", "done")
    with pytest.raises(NotFound, match='did you mean "web"'):
        client.wait("wbe")
    client.stop_job("web")
    assert client.wait("web", "stopped").status == "dead"


def test_listings_page_by_themselves(roust, client, monkeypatch):
    client.run_job(load_job(roust.job_file(count=7, memory=10)))
    client.wait("web", "placed")
    monkeypatch.setattr(queries, "MAX_PAGE", 2)
    newest_first = [alloc.id for alloc in client.allocs()]
    assert sorted(newest_first) == sorted(alloc.id for alloc in client.job_allocs("web"))
    assert [alloc.id for alloc in client.allocs(limit=5)] == newest_first[:5]
    assert [alloc.id for alloc in client.allocs(prefix=newest_first[3][:8])] == [newest_first[3]]


def test_events_come_in_order_and_a_gap_is_an_error(roust, client):
    before = client.index()
    for name in ("other", "web"):
        client.run_job(load_job(roust.job_file(name, count=0)))
    client.stop_job("web", purge=True)
    events = client.events("Job", keys=["web"], after=before)
    told = list(takewhile(lambda event: event.type != "JobDeregistered", events))
    assert {(event.type, event.key) for event in told} == {("JobRegistered", "web")}
    with pytest.raises(api.EventsMissed):
        next(client.events(after=client.index() + 10**6))


def test_threads_share_a_client_and_none_waits_for_another(roust, client):
    client.run_job(load_job(roust.job_file(group=SLOW_HEALTH)))
    with ThreadPoolExecutor(9) as threads:
        waiting = threads.submit(client.wait, "web")
        assert {job.key.id for job in threads.map(client.job, ["web"] * 50)} == {"web"}
        assert not waiting.done()
        client.stop_job("web")
        assert "stopped meanwhile" in str(waiting.exception())


def test_closing_ends_the_calls_that_wait_and_leaves_no_thread(roust):
    with ThreadPoolExecutor(1) as threads:
        with BlockingClient.connect(context_path(roust.home)) as client:
            events = client.events("Job", keys=["nothing"])
            waiting = threads.submit(next, events)
            client.nodes()
        assert isinstance(waiting.exception(), RoustError)
    with pytest.raises(RoustError, match="client is closed"):
        client.nodes()
    assert "roust" not in [thread.name for thread in threading.enumerate()]


def test_a_command_in_a_task_can_be_talked_to(roust, client):
    roust.run_job()
    with client.open_exec("web[0]", ["cat"]) as cat:
        cat.write(b"ping")
        assert next(cat.output()) == ("stdout", b"ping")
        cat.close_stdin()
        assert cat.wait() == 0


def test_ctrl_c_interrupts_a_call_and_the_client_goes_on(roust):
    roust("job", "run", "--detach", roust.job_file(group=SLOW_HEALTH))
    script = """if True:
        import roust, sys, threading, time, traceback

        def say_once_blocked(cue):  # Python loses a Ctrl-C that lands in a finalizer
            main = threading.main_thread().ident
            while traceback.extract_stack(sys._current_frames()[main], 2)[0].name != "result":
                time.sleep(0.01)
            print(cue, flush=True)

        with roust.BlockingClient.connect() as client:
            try:
                threading.Thread(target=say_once_blocked, args=["waiting"]).start()
                client.wait("web")
            except KeyboardInterrupt:
                threading.Thread(target=say_once_blocked, args=[f"{len(client.nodes())} nodes"]).start()
            client.wait("web")
    """
    with roust.start("-c", script, program=sys.executable) as run:
        for cue in ("waiting", "3 nodes"):
            run.expect(cue)
            run.process.send_signal(signal.SIGINT)
        assert run.finish() == -signal.SIGINT


def test_the_blocking_clients_stub_is_current(offline):
    root = EXAMPLES.parent
    made = offline(root / "scripts/make-blocking-stub", program=(sys.executable,)).stdout
    assert made == (root / "client/roust/blocking.pyi").read_text(), made.partition("\n")[0]


def field_types(kind):
    if issubclass(kind, Block):
        return [declared.type for declared in declared_fields(kind) if declared.is_supported]
    return typing.get_type_hints(kind).values()


def test_all_that_a_user_receives_is_importable():
    public = {getattr(api, name) for name in api.__all__} | {
        v for module in (api.reasons, api.waits) for v in vars(module).values() if isinstance(v, type)
    }
    methods = inspect.getmembers(Client, inspect.isroutine)
    hints = [
        typing.get_type_hints(method, localns={"JobFile": api.JobFile})["return"]
        for name, method in methods
        if not name.startswith("_") and name not in FOR_DAEMONS
    ]
    seen = set()
    while hints:
        hint = hints.pop()
        hints += typing.get_args(hint)
        if isinstance(hint, type) and issubclass(hint, msgspec.Struct | tuple) and hint not in seen:
            seen.add(hint)
            hints += field_types(hint)
    assert len(seen) > 50
    assert [kind for kind in seen if kind not in public] == []


def test_likely_mistakes_are_named_and_submit_nothing(roust, client):
    path = roust.job_file()
    client.apply_namespace("prod")

    with pytest.raises(Refused, match='is in namespace "default", and this client in "prod"'):
        client.in_namespace("prod").run_job(load_job(path, namespace="default"))
    with pytest.raises(TypeError, match="`load_job` reads one"):
        client.run_job(str(path))
    with pytest.raises(TypeError, match="takes a list"):
        load_job(path, variable_files="prod.hcl")
    assert client.in_namespace("*").jobs() == []


def test_variables_may_be_python_values(offline):
    path = offline.job_file(count="var.n", group="meta = var.labels")
    path.write_text(
        path.read_text() + '\nvariable "n" {\ntype = number\n}\nvariable "labels" {\ntype = map(string)\n}'
    )

    (group,) = load_job(path, variables={"n": 3, "labels": {"é": "🙂"}}).job.groups

    assert (group.count, group.meta) == (3, {"é": "🙂"})
