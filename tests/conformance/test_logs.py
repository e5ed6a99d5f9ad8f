import json
from base64 import b64decode
from itertools import islice

from tests.conformance import jobs
from tests.conformance.api import assert_error, assert_has, eventually
from tests.conformance.differences import Difference

STDOUT = {"task": "main", "type": "stdout"}


def frames(response):
    """JSON objects with nothing between them."""
    text = ""
    for part in response.iter_text():
        *whole, text = (text + part).split("}")
        yield from (json.loads(frame + "}") for frame in whole)


def data(frames):
    return (b64decode(frame["Data"]) for frame in frames if frame.get("Data"))


def read(api, alloc, **query):
    return api.http.get(f"client/fs/logs/{alloc['ID']}", params=STDOUT | query)


def test_a_log_comes_in_frames_or_plain(api, alloc):
    (frame,) = filter(None, frames(read(api, alloc)))
    assert_has(frame, Data="aGVsbG8K", File="alloc/logs/main.stdout.0", Offset=6)
    assert eventually(lambda: read(api, alloc, type="stderr", plain=True).text) == "oops\n"
    assert read(api, alloc, plain=True, origin="start", offset=2).text == "llo\n"
    assert read(api, alloc, plain=True, origin="end", offset=2).text == "o\n"
    assert read(api, alloc, plain=True, origin="end", offset=999).text == "hello\n"


def test_a_long_log_of_any_bytes_outlives_its_task(api):
    alloc = api.finish(jobs.batch(r"seq 200000; printf '\377\000'"))
    expected = "".join(f"{number}\n" for number in range(1, 200_001)).encode() + b"\xff\x00"
    eventually(lambda: read(api, alloc, plain=True).content == expected)
    assert b"".join(data(frames(read(api, alloc)))) == expected


def test_a_followed_log_brings_heartbeats_and_new_output(api):
    (alloc,) = api.run(jobs.service(jobs.SIGNAL_ECHO))
    with api.http.stream(
        "GET", f"client/fs/logs/{alloc['ID']}", params=STDOUT | {"follow": True}
    ) as response:
        received = frames(response)
        assert next(data(received)) == b"ready\n"
        assert next(received) == {}
        api.post(f"client/allocation/{alloc['ID']}/signal", {"Signal": "SIGUSR1"})
        assert next(data(received)) == b"got USR1\n"


def test_following_the_log_of_a_dead_task(api):
    api.printed(alloc := api.finish(jobs.batch("echo bye")), "bye\n")
    with api.http.stream(
        "GET", f"client/fs/logs/{alloc['ID']}", params=STDOUT | {"follow": True}
    ) as response:
        received = frames(response)
        assert next(data(received)) == b"bye\n"
        ended = len(list(islice(received, 2))) < 2
    assert ended == Difference.FOLLOWED_LOGS(nomad=False, roust=True)


def test_a_reader_that_has_stalled_holds_up_nobody(api):
    (alloc,) = api.run(jobs.service(f"head -c 30000000 /dev/zero; echo end; {jobs.IDLE}"))
    with api.http.stream("GET", f"client/fs/logs/{alloc['ID']}", params=STDOUT | {"follow": True}):
        eventually(lambda: read(api, alloc, plain=True, origin="end", offset=4).text == "end\n")
        api.printed(api.finish(jobs.batch("echo next")), "next\n")


def test_a_log_that_cannot_be_named_is_refused(api, alloc):
    assert_error(read(api, alloc, task="nope"), 400, "nope")
    assert_error(read(api, alloc, task=""), 400, "task")
    assert_error(read(api, alloc, type="both"), 400, "type")
    assert_error(read(api, alloc, origin="middle"), 400, "origin")
