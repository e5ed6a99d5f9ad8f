import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from roust import Group, Job, RoustError, Task
from roust_agent.core.alloc import AllocRun
from roust_agent.core.node import Memory
from roust_agent.journal import FORMAT, SqliteJournal
from roust_protocol.node_messages import Assignment, Stamp

MEMORY = Memory(Stamp("cluster", 1, 2, 3), last_contact=4.5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.db"


def alloc(name, padding=0):
    task = Task(name="main", driver="raw_exec", config={"command": "true", "args": ["x" * padding]})
    job = Job(id="web", groups=(Group(name="web", tasks=(task,)),))
    return AllocRun.receive(Assignment(name, 0, 0, job), now=1.0)


def test_a_new_journal_is_empty_and_has_an_id_of_its_own(tmp_path):
    with closing(SqliteJournal(tmp_path / "a")) as one, closing(SqliteJournal(tmp_path / "b")) as other:
        assert one.load() == (Memory(), [])
        assert one.node_id != other.node_id


def test_the_next_agent_finds_the_latest_of_everything_in_order_of_arrival(path):
    z, gone, a = alloc("z"), alloc("gone"), alloc("a")
    with closing(SqliteJournal(path)) as first:
        first.save(Memory(), {"z": z, "gone": gone, "a": a})
        z.tasks["main"].start(now=2.0)
        first.save(MEMORY, {"z": z, "gone": None, "never saved": None})

    with closing(SqliteJournal(path)) as second:
        assert second.load() == (MEMORY, [z, a])
        assert second.alloc_ids() == {"a", "z"}
        assert second.node_id == first.node_id


def test_what_was_saved_survives_sigkill(path):
    program = f"""
import os, pathlib
from roust_agent.core.node import Memory
from roust_agent.journal import SqliteJournal
journal = SqliteJournal(pathlib.Path({str(path)!r}))
journal.save(Memory(last_contact=7.0), {{}})
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL

    with closing(SqliteJournal(path)) as journal:
        assert journal.load() == (Memory(last_contact=7.0), [])


def test_a_save_that_finds_the_disk_full_changes_nothing_and_can_be_repeated(path):
    changes = {"small": alloc("small"), "big": alloc("big", padding=200_000)}
    with closing(SqliteJournal(path)) as journal:
        journal._db.execute("PRAGMA max_page_count = 10")

        with pytest.raises(OSError, match="full"):
            journal.save(MEMORY, changes)

        assert journal.load() == (Memory(), [])
        journal._db.execute("PRAGMA max_page_count = 1000")
        journal.save(MEMORY, changes)
        assert journal.load() == (MEMORY, list(changes.values()))


@pytest.mark.parametrize("is_new", [True, False])
def test_two_agents_cannot_share_a_journal(path, is_new):
    if not is_new:
        SqliteJournal(path).close()

    with closing(SqliteJournal(path)), pytest.raises(RoustError, match="another agent is using it"):
        SqliteJournal(path)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (f"PRAGMA user_version = {FORMAT + 1}", "upgrade roust"),
        ("INSERT INTO allocs VALUES ('a', x'c1')", "is damaged"),
        ("DROP TABLE allocs", "is damaged"),
    ],
)
def test_a_journal_that_cannot_be_understood_is_refused(path, damage, complaint):
    SqliteJournal(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.executescript(damage)

    with pytest.raises(RoustError, match=complaint), closing(SqliteJournal(path)) as journal:
        journal.alloc_ids()
        journal.load()
