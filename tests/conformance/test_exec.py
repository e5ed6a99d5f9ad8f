import json
from base64 import b64decode, b64encode
from urllib.parse import urlencode

import psutil
import pytest
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from tests.conformance.api import PATIENCE, eventually
from tests.conformance.differences import Difference


@pytest.fixture
def start(api, alloc):
    def start(script, token=api.token, **options):
        query = urlencode(
            {"task": "main", "tty": "false", "command": json.dumps(["/bin/sh", "-c", script])} | options
        )
        url = f"ws{api.address.removeprefix('http')}/v1/client/allocation/{alloc['ID']}/exec?{query}"
        return connect(url, additional_headers={"X-Nomad-Token": token}, proxy=None, max_queue=None)

    return start


def send(socket, **frame):
    socket.send(json.dumps(frame))


def type_in(socket, data):
    send(socket, stdin={"data": b64encode(data).decode()})


def outcome(socket):
    """The exit code, the output and the errors."""
    streams = {"stdout": b"", "stderr": b""}
    while not (frame := json.loads(socket.recv(PATIENCE))).get("exited"):
        for name in streams.keys() & frame.keys():
            streams[name] += b64decode(frame[name].get("data", ""))
    return frame["result"].get("exit_code", 0), *streams.values()


def test_a_command_runs_as_the_task_does(start, alloc):
    with start("echo $NOMAD_ALLOC_ID; basename $PWD; echo oops >&2; exit 3") as socket:
        send(socket, stdin={"close": True})
        assert outcome(socket) == (3, f"{alloc['ID']}\nmain\n".encode(), b"oops\n")


def test_input_of_any_bytes_reaches_it_until_that_is_closed(start):
    block = bytes(range(256)) * 32
    with start("cat") as socket:
        for _ in range(30):
            type_in(socket, block)
            send(socket)  # a heartbeat
        send(socket, stdin={"close": True})
        assert outcome(socket) == (0, block * 30, b"")


def test_it_can_have_a_terminal_of_a_given_size(start):
    with start("read line; stty size", tty="true") as socket:
        send(socket, tty_size={"height": 31, "width": 97})
        type_in(socket, b"go\n")
        assert outcome(socket) == (0, b"go\r\n31 97\r\n", b"")


def test_what_a_command_leaves_running(start):
    with start("sleep 60 >/dev/null 2>&1 & echo $!") as socket:
        send(socket, stdin={"close": True})
        pid = int(outcome(socket)[1])
    eventually(lambda: psutil.pid_exists(pid) == Difference.EXEC(nomad=True, roust=False))


def test_a_browser_sends_its_token_in_the_first_frame(start, api):
    with start("echo in", token="", ws_handshake="true") as socket:
        send(socket, version=1, auth_token=api.token)
        send(socket, stdin={"close": True})
        assert outcome(socket) == (0, b"in\n", b"")


@pytest.mark.parametrize(
    ("options", "words"), [({"token": ""}, "Permission denied"), ({"task": "nope"}, "task")]
)
def test_a_refused_command_does_not_run(start, tmp_path, options, words):
    with (
        pytest.raises(ConnectionClosedError) as refusal,
        start(f"touch {tmp_path}/ran", **options) as socket,
    ):
        outcome(socket)
    assert words in str(refusal.value)
    assert not (tmp_path / "ran").exists()
