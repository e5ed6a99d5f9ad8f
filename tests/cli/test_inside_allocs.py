"""`alloc exec`, `alloc fs`, and what an alloc uses."""

import os
import re
import signal
import subprocess
import termios

import pytest

from roust_cli.console import Escapes
from tests.cli.program import ROUST, eventually
from tests.cluster.harness import alive

WRITER = "seq 30 > local/numbers; touch \"local/$(printf 'odd\\033\\377')\"; echo ready; exec sleep 600"


def test_exec_in_a_pipe_passes_on_bytes_flags_and_the_exit_code(roust):
    roust.run_job()

    script = 'cat; echo "$@" >&2; exit 7'
    result = roust(
        "alloc", "exec", "web[0]", "sh", "-c", script, "-", "-la", "--", "-h", stdin="a\0\udcff", code=7
    )
    assert (result.stdout, result.stderr) == ("a\0\udcff", "-la -- -h\n")
    assert (
        roust("alloc", "exec", "-i=false", "-task", "main", "-job", "web", "--", "cat", stdin="x").stdout
        == ""
    )
    assert roust("alloc", "exec", "-it", "web[0]", "wc", "-c", stdin="abc").stdout == "abc3\n"
    assert "nope: No such file" in roust.refuses("alloc", "exec", "web[0]", "nope")
    assert 'no allocs in group "db"' in roust.refuses("alloc", "exec", "--job", "--group=db", "web", "true")
    pipeline = f"yes | {ROUST} alloc exec 'web[0]' cat | head -1"
    result = subprocess.run(pipeline, shell=True, env=roust.env, capture_output=True, text=True, timeout=30)
    assert (result.stdout, result.stderr) == ("y\n", "")
    full = f"{ROUST} alloc exec 'web[0]' echo lost <&- >/dev/full"
    assert "No space left" in roust.refuses(full, program=("sh", "-c"))


@pytest.mark.parametrize("leave", ["by escape", "by signal"])
def test_exec_on_a_terminal_is_raw_follows_its_size_and_puts_it_back(roust, leave):
    roust.run_job()
    script = (
        "trap 'echo caught' INT; trap 'stty size' WINCH; echo pid $$ $TERM.; while :; do sleep 0.05; done"
    )

    with roust.start("alloc", "exec", "web[0]", "sh", "-c", script, terminal=True) as running:
        running.expect("xterm.")
        terminal, pid = running._reader, int(re.search(r"pid (\d+)", running.output)[1])
        assert not termios.tcgetattr(terminal)[3] & termios.ICANON
        running.type("\x03")
        running.expect("caught")
        termios.tcsetwinsize(terminal, (33, 111))
        running.process.send_signal(signal.SIGWINCH)
        running.expect("33 111")

        running.type("\r~.") if leave == "by escape" else running.process.terminate()

        assert running.finish() == (130 if leave == "by escape" else 143)
        assert termios.tcgetattr(terminal)[3] & termios.ICANON
    eventually(lambda: not alive(pid))


@pytest.mark.parametrize(
    ("typed", "passed"),
    [(b"~.", None), (b"ls\r~.", None), (b"cd ~.", b"cd ~."), (b"~~.", b"~."), (b"~/bin\r~\r", b"~/bin\r~\r")],
)
def test_the_escape_counts_only_at_the_start_of_a_line(typed, passed):
    escapes = Escapes(b"~")
    key_by_key = [escapes.filter(bytes([key])) for key in typed]

    assert Escapes(b"~").filter(typed) == passed == (None if None in key_by_key else b"".join(key_by_key))


def test_fs_lists_describes_prints_and_follows(roust):
    roust.run_job("web", WRITER)
    eventually(lambda: roust("alloc", "logs", "-c", 3, "web[0]").stdout == "dy\n")

    def fs(*args):
        return roust("alloc", "fs", *args).stdout

    assert [file["name"] for file in roust.json("alloc", "fs", "web[0]")] == ["alloc", "main"]
    assert re.search(r"^-rw\S+ +0 .* odd\\x1b\\xff$", fs("-job", "web", "main/local"), re.M)
    assert fs("web[0]", os.fsdecode(b"main/local/odd\x1b\xff")) == ""
    assert roust.json("alloc", "fs", "--stat", "web[0]", "main/local/numbers")["size"] == 81
    assert fs("-tail", "web[0]", "main/local/numbers").split() == list(map(str, range(21, 31)))
    assert "escapes" in roust.refuses("alloc", "fs", "web[0]", "../..")
    with roust.start("alloc", "fs", "-f", "-n", 1, "web[0]", "main/local/numbers") as following:
        following.expect("30\n")
        roust("alloc", "exec", "web[0]", "sh", "-c", "echo more >> local/numbers")
        following.expect("more\n")
        assert following.output == "30\nmore\n"
    assert re.search(
        r"^main +\d+ MHz +\d+ MB +1$", roust("alloc", "status", "--stats", "web[0]").stdout, re.M
    )
