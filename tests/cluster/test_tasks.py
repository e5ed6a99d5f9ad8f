"""What a task is given, how it is stopped, and what is kept of its output."""

import asyncio
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from roust import Logs, NotFound, Refused
from tests.cluster.harness import PATIENT, alive, until

MB = 2**20


def folder_of(cluster, alloc):
    return Path(cluster.dev.member("node-1").data_folder, "alloc", alloc)


async def test_following_a_log_yields_lines_as_they_come_and_ends_with_the_task(cluster):
    task = await cluster.run("talk", "echo one; note start; hold go; echo two", type="batch")
    chunks = cluster.client.logs(task.alloc, follow=True)

    assert await anext(chunks) == b"one\n"
    waiting = asyncio.ensure_future(anext(chunks))
    cluster.agent().kill()  # the follower outlasts it
    await cluster.dev.start("node-1")
    cluster.release("go")

    assert await waiting == b"two\n"
    assert [chunk async for chunk in chunks] == []


async def test_a_log_is_bounded_on_disk_and_its_newest_part_is_read_across_files(cluster):
    everything = b"".join(b"%d\n" % number for number in range(1, 700_001))

    alloc = await cluster.finish("chatty", "seq 700000", logs=Logs(max_files=2, max_file_size=1))

    files = sorted(folder_of(cluster, alloc.id).glob("alloc/logs/*"))
    assert [file.name for file in files] == ["main.stdout.3", "main.stdout.4"]
    assert sum(file.stat().st_size for file in files) <= 2 * MB
    assert await cluster.output(alloc.id) == everything[3 * MB :]
    assert await cluster.output(alloc.id, offset=-14) == b"699999\n700000\n"
    assert await cluster.output(alloc.id, offset=-MB) == everything[-MB:]


async def test_a_task_without_logs_says_so(cluster):
    alloc = await cluster.finish("quiet", "echo unheard", logs=Logs(disabled=True))

    with pytest.raises(Refused, match="keeps no logs"):
        await cluster.output(alloc.id)
    assert list(folder_of(cluster, alloc.id).glob("alloc/logs/*")) == []


async def test_a_task_inherits_nothing_of_the_agents_environment(start_cluster, monkeypatch):
    monkeypatch.setenv("AGENT_SECRET", "not for tasks")
    cluster = await start_cluster()

    alloc = await cluster.finish("env", config={"command": "env"})

    names = {line.partition("=")[0] for line in (await cluster.output(alloc.id)).decode().splitlines()}
    assert {name for name in names if not name.startswith("NOMAD_")} == {
        "PATH",
        "HOME",
        "TMPDIR",
        "OUT",
        "NODE",
    }


async def test_references_in_a_tasks_config_are_filled_in_on_its_node(cluster):
    args = ["${node.unique.name}", "${attr.kernel.name}", "${NOMAD_ALLOC_NAME}", "${WHERE}", "$${kept}"]

    alloc = await cluster.finish(
        "say", config={"command": "${PROGRAM}", "args": args}, env={"PROGRAM": "echo", "WHERE": "${NOMAD_DC}"}
    )

    assert await cluster.output(alloc.id) == b"node-1 linux say.main[0] dc1 ${kept}\n"


async def test_a_task_starts_in_its_own_folder_and_can_write_where_its_environment_points(cluster):
    script = 'pwd; touch {"$NOMAD_ALLOC_DIR/data","$NOMAD_TASK_DIR","$NOMAD_SECRETS_DIR","$TMPDIR"}/x'

    alloc = await cluster.finish("write", script)

    assert alloc.status == "complete"
    assert await cluster.output(alloc.id) == b"%s\n" % bytes(folder_of(cluster, alloc.id) / "main")
    assert len(list(folder_of(cluster, alloc.id).rglob("x"))) == 4


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"command": "no-such-program"}, "no-such-program: No such file or directory"),
        ({"command": "true", "work_dir": "/no/such/folder"}, "/no/such/folder: No such file or directory"),
        ({"command": "echo", "args": ["${attr.kernel.nmae}"]}, 'did you mean "attr.kernel.name"?'),
    ],
    ids=["a missing command", "a missing folder", "a misspelt attribute"],
)
async def test_a_task_that_cannot_start_fails_and_says_why(cluster, config, complaint):
    alloc = await cluster.finish("broken", config=config)

    assert alloc.status == "failed"
    (failure,) = [event for event in alloc.progress.tasks["main"].events if event.type == "Driver Failure"]
    assert complaint in failure.message


async def test_a_task_is_stopped_with_its_own_kill_signal(cluster):
    script = "trap 'note usr1; exit 3' USR1; trap 'note int' INT; note start; hold never"
    task = await cluster.run("web", script, kill_signal="SIGUSR1")

    await cluster.client.stop_job("web")

    alloc = await cluster.alloc_becomes(task.alloc, "complete")
    assert [note.event for note in cluster.notes()] == ["start", "usr1"]
    assert alloc.progress.tasks["main"].exit_code == 3


async def test_a_task_that_ignores_its_signal_is_killed_after_its_timeout(cluster):
    task = await cluster.run("web", "trap '' INT; note start; exec sleep 600", kill_timeout=1)
    asked = time.monotonic()

    await cluster.client.stop_job("web")

    alloc = await cluster.alloc_becomes(task.alloc, "complete")
    assert time.monotonic() - asked >= 1
    assert alloc.progress.tasks["main"].exit_code == 137
    assert not alive(task.pid)


async def test_an_old_allocs_folder_is_deleted_and_a_running_ones_is_kept(start_cluster):
    cluster = await start_cluster(timings=replace(PATIENT, node_silence=3, keep_allocs=0))
    running = await cluster.run("web")
    finished = await cluster.finish("once", "note start; echo words")

    await until(lambda: not folder_of(cluster, finished.id).exists())

    assert folder_of(cluster, running.alloc).exists()
    with pytest.raises(NotFound, match="no longer has the logs"):
        await cluster.output(finished.id)
    assert len(cluster.notes("start", "once")) == 1


async def test_a_folder_that_an_earlier_agent_was_deleting_is_deleted(cluster):
    finished = await cluster.finish("once", "echo words")
    cluster.agent().kill()
    (folder_of(cluster, "forgotten") / "main").mkdir(parents=True)

    await cluster.dev.start("node-1")

    await until(lambda: not folder_of(cluster, "forgotten").exists())
    assert await cluster.output(finished.id) == b"words\n"
