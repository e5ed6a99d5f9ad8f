"""What the agent and the keeper say to each other. A keeper may be older than its agent."""

from typing import Literal

from msgspec import Struct, json

VERSION = 1
READY = b"ready\n"  # a starting keeper prints this once some keeper has the folder
LONGEST_ENTER = 200_000  # bytes


class _Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class RunId(Struct, frozen=True, order=True):
    """One attempt at one task. Every instruction is idempotent on it."""

    alloc: str
    task: str
    attempt: int  # negative for a guest, which the keeper numbers itself


class LogFiles(Struct, frozen=True):
    """Output goes to `<prefix>.stdout.N` and `<prefix>.stderr.N`, with N counting up from 0."""

    prefix: str
    max_files: int
    max_bytes: int


class Start(_Message, frozen=True):
    """Start the run unless it is known already; either way, answer with its state."""

    run: RunId
    argv: tuple[str, ...]  # a bare argv[0] is looked up on the PATH of `env`
    env: dict[str, str]
    cwd: str
    logs: LogFiles | None  # None discards the output
    cores: tuple[int, ...] = ()  # the only ones that it may run on, if any


class Stop(_Message, frozen=True):
    """Send the signal, and kill whatever is left after the timeout. A repeat changes nothing.

    A run that was never started is answered with `Exited(how="stopped")`, and can no longer start.
    """

    run: RunId
    signal: int
    timeout: float


class Signal(_Message, frozen=True):
    run: RunId
    signal: int


class Forget(_Message, frozen=True):
    """The agent has stored the run's exit."""

    run: RunId


class Enter(_Message, frozen=True):
    """Run a command as a guest of the run. It goes to the guests' socket, in MessagePack.

    It carries the descriptors for stdin, stdout and stderr, and is answered by `Started` and `Exited`.
    """

    run: RunId
    argv: tuple[str, ...]
    term: str = ""  # its TERM, if the descriptors are a terminal


class Started(_Message, frozen=True):
    run: RunId
    pid: int
    at: float


class Exited(_Message, frozen=True):
    """Sent once all descendants are gone, all output is in the log files and this is on disk."""

    run: RunId
    at: float
    # exited: by itself. stopped: after a Stop reached it. unstartable: see `error`.
    # vanished: its keeper or its machine died, so nobody saw how it ended.
    how: Literal["exited", "stopped", "unstartable", "vanished"]
    code: int = 0  # 128 + signal, if a signal ended it
    signal: int = 0
    error: str = ""
    started_at: float | None = None


class Inventory(_Message, frozen=True):
    """The first message of each connection: every run that has not been forgotten."""

    version: int
    runs: tuple[Started | Exited, ...]


Instruction = Start | Stop | Signal | Forget
News = Started | Exited | Inventory


def to_line(message: Struct) -> bytes:
    """On the socket and in the journal, a message is one line of JSON."""
    return json.encode(message) + b"\n"
