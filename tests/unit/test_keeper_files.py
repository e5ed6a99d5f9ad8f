"""What the keeper writes: rotating logs and the journal."""

import pytest

from roust_agent.keeper import journal
from roust_agent.keeper.folder import JOURNAL
from roust_agent.keeper.journal import Journal
from roust_agent.keeper.logs import RotatingLog
from roust_agent.keeper.messages import Exited, Forget, LogFiles, RunId, to_line
from roust_protocol.errors import RoustError


def stdout_log(folder, max_files):
    return RotatingLog(LogFiles(str(folder / "web"), max_files, max_bytes=4), "stdout")


def contents(folder):
    return {path.name.removeprefix("web.stdout."): path.read_text() for path in folder.iterdir()}


def exit_of(attempt):
    return Exited(RunId("alloc", "task", attempt), 1.0, "exited")


def test_a_log_rotates_at_exactly_its_size_and_keeps_the_newest_files(tmp_path):
    log = stdout_log(tmp_path, max_files=2)

    log.write(b"abcd")
    assert contents(tmp_path) == {"0": "abcd"}

    log.write(b"e")
    log.write(b"fghij")
    assert contents(tmp_path) == {"1": "efgh", "2": "ij"}


def test_a_later_attempt_continues_the_log_under_its_own_file_limit(tmp_path):
    stdout_log(tmp_path, max_files=5).write(b"." * 40 + b"ab")

    stdout_log(tmp_path, max_files=2).write(b"cde")

    assert contents(tmp_path) == {"10": "abcd", "11": "e"}


def test_a_journal_cut_anywhere_in_its_last_record_keeps_the_others(tmp_path):
    Journal(tmp_path, {}).append(exit_of(0))
    whole = (tmp_path / JOURNAL).read_bytes().rstrip(b"\0")
    last = to_line(exit_of(1))

    for cut in range(len(last) - 1):
        (tmp_path / JOURNAL).write_bytes(whole + last[:cut] + bytes(100))
        assert list(journal.read(tmp_path).values()) == [exit_of(0)]


def test_a_journal_stays_small_however_many_runs_pass(tmp_path):
    writer = Journal(tmp_path, {})
    writer.append(exit_of(0))

    for attempt in range(1, 20_000):
        writer.append(exit_of(attempt))
        writer.append(Forget(exit_of(attempt).run))
        if attempt % 500 == 0:
            writer.sync()

    assert (tmp_path / JOURNAL).stat().st_size < 1_500_000
    assert list(journal.read(tmp_path).values()) == [exit_of(0)]


def test_a_journal_claims_its_disk_space_in_advance(tmp_path):
    Journal(tmp_path, {})

    assert (tmp_path / JOURNAL).stat().st_blocks * 512 > 1_000_000


def test_a_journal_without_a_header_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / JOURNAL).write_bytes(b"\xff rubbish\n")

    with pytest.raises(RoustError, match="is damaged"):
        journal.read(tmp_path)
