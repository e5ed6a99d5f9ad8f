"""`python -m roust_agent.keeper FOLDER` leaves a detached keeper behind, unless the folder has one."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from roust_agent.keeper.folder import GUEST_SOCKET, LOG, SOCKET, take_lock
from roust_agent.keeper.keeper import Keeper
from roust_agent.keeper.messages import READY
from roust_protocol.errors import RoustError


def main(folder: Path) -> None:
    if os.fork():
        os._exit(0)
    os.setsid()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # Relative paths fit in a socket address, and never lead into a new folder that has taken this name.
        os.chdir(folder)
        keeper = None
        if take_lock(Path()) is not None:
            guests = _listen(GUEST_SOCKET, socket.SOCK_SEQPACKET)
            keeper = Keeper(Path(), _listen(SOCKET, socket.SOCK_STREAM), guests)
        _report_ready()
    except (OSError, RoustError) as error:
        sys.exit(str(error))
    if keeper:
        keeper.serve()


def _listen(name: str, kind: int) -> socket.socket:
    Path(name).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK)
    listener.bind(name)
    os.chmod(name, 0o600)
    listener.listen()
    return listener


def _report_ready() -> None:
    """Whoever started us reads our output to its end, so let go of it."""
    null = os.open(os.devnull, os.O_RDWR)
    log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with suppress(BrokenPipeError):
        os.write(1, READY)
    for standard, replacement in enumerate((null, null, log)):
        os.dup2(replacement, standard)
    os.close(null)
    os.close(log)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
