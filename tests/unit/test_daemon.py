"""What a daemon logs of the errors that reach its event loop."""

import subprocess
import sys

DAEMON = """
import asyncio, socket
from roust_protocol.daemon import run_daemon

async def work():
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_connection(asyncio.Protocol, sock=socket.socketpair()[0])
    transport.abort()
    while transport.get_protocol():
        await asyncio.sleep(0)
    loop.call_soon(transport.write, b"as TLS does, once more")
    loop.call_soon(lambda: 1 / 0)
    await asyncio.sleep(0)

run_daemon("test", work())
"""


def test_a_bug_is_logged_but_not_a_last_write_to_a_connection_that_was_cut():
    log = subprocess.run([sys.executable, "-c", DAEMON], capture_output=True, text=True, check=True).stderr
    assert log.count("Traceback") == 1 and "ZeroDivisionError" in log
