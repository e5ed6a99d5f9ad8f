"""What clients ask of a node, and its answers. The leader authorises each request and forwards it.

Any of them may arrive twice or late, so each says where it stands instead of asking for the next thing.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roust_protocol.model.progress import Count, Text

MAX_CHUNK = 512 * 1024  # bytes of a log, a file or a command's streams in one message
MAX_COMMAND = 100_000  # bytes, in all its arguments
MAX_LABELS = 512

Stream = Literal["stdout", "stderr"]

_Offset = Annotated[int, Meta(ge=-(2**62), le=2**62)]  # from the end, if negative
_Cells = Annotated[int, Meta(ge=0, lt=2**16)]


def as_text(name: str) -> str:
    """A file's name, with `\\xNN` for each byte that is not UTF-8. A path may be given this way too."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


class _Body(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class OfAlloc(_Body, frozen=True):
    namespace: Text
    alloc: Text


class ReadLog(OfAlloc, frozen=True):
    task: Text = ""  # may be empty if the group has one task
    stream: Stream = "stdout"
    offset: _Offset = 0


class OfFile(OfAlloc, frozen=True):
    path: Annotated[str, Meta(max_length=4096)] = "/"  # from the alloc's folder


class StatFile(OfFile, frozen=True):
    pass


class ListFiles(OfFile, frozen=True):
    after: Text = ""  # the last name of the page before


class ReadFile(OfFile, frozen=True):
    offset: _Offset = 0
    limit: Annotated[int, Meta(ge=0, le=MAX_CHUNK)] = MAX_CHUNK


class Terminal(Struct, frozen=True):
    rows: _Cells = 24
    columns: _Cells = 80
    kind: Annotated[str, Meta(pattern=r"^[\w.+-]{1,64}\Z")] = "xterm"  # its TERM


class OpenExec(OfAlloc, frozen=True):
    """Starts nothing. The node names the session, so no repeat can start the command again."""

    command: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MAX_COMMAND)]
    task: Text = ""
    terminal: Terminal | None = None


class OfSession(OfAlloc, frozen=True):
    session: Text


class KeepExec(OfSession, frozen=True):
    """The first starts the command. Later ones say that the client is still there."""


class ReadExec(OfSession, frozen=True):
    offset: Count = 0  # the client has all of the output before it


class WriteExec(OfSession, frozen=True):
    """The answer is how much input the node has taken in all."""

    offset: Count = 0
    data: Annotated[bytes, Meta(max_length=MAX_CHUNK)] = b""
    last: bool = False


class ResizeExec(OfSession, frozen=True):
    serial: Count
    rows: _Cells
    columns: _Cells


class CloseExec(OfSession, frozen=True):
    pass


class GetAllocUsage(OfAlloc, frozen=True):
    pass


class OfNode(_Body, frozen=True):
    node: Text


class GetNodeUsage(OfNode, frozen=True):
    pass


class GetNodeMeta(OfNode, frozen=True):
    pass


class ApplyNodeMeta(OfNode, frozen=True):
    changes: Annotated[dict[Text, Text | None], Meta(max_length=2 * MAX_LABELS)]  # None unsets


FileRequest = StatFile | ListFiles | ReadFile
ExecRequest = OpenExec | KeepExec | ReadExec | WriteExec | ResizeExec | CloseExec
NodeRequest = ReadLog | FileRequest | ExecRequest | GetAllocUsage | GetNodeUsage | GetNodeMeta | ApplyNodeMeta


class Chunk(Struct, frozen=True):
    """A piece of a log or a file."""

    alloc: str  # its id
    data: bytes
    offset: int  # just past the data
    caught_up: bool  # there is no more for now
    ended: bool = False  # its writers are dead, and this is the last of it
    file: str = ""  # the one that holds the data; a log is spread over several
    file_offset: int = 0  # just past the data, in that file
    truncated: bool = False  # the file has become shorter than the offset asked for


class FileInfo(Struct, frozen=True):
    name: str
    mode: str  # as `ls -l` shows it
    size: int
    modified_at: float

    @property
    def is_folder(self) -> bool:
        return self.mode.startswith("d")


class FilePage(Struct, frozen=True):
    alloc: str
    files: list[FileInfo]  # by name
    more: bool


class ExecOpened(Struct, frozen=True):
    alloc: str
    session: str
    lease: float  # the node ends the session after this many seconds without a request


class ExecOutput(Struct, frozen=True):
    pieces: list[tuple[Stream, bytes]]
    exit_code: int | None = None  # comes with the last of the output; 128 + N after signal N
    signal: int = 0


class TaskUsage(Struct, frozen=True):
    """Of all the task's processes. 100 percent is one core."""

    user_percent: float
    system_percent: float
    mhz: float
    memory_bytes: int  # resident
    processes: int


class AllocUsage(Struct, frozen=True):
    at: float
    tasks: dict[str, TaskUsage]  # those that are running


class CoreUsage(Struct, frozen=True):
    name: str
    user_percent: float
    system_percent: float
    idle_percent: float


class Space(Struct, frozen=True):
    """In bytes. Some of what is not free can be made available, and some that is free is reserved."""

    total: int
    used: int
    free: int
    available: int


class NodeUsage(Struct, frozen=True):
    at: float
    uptime: float
    cores: list[CoreUsage]
    mhz: float  # in use
    memory: Space
    disk: Space  # that holds the allocs' folders
    inodes_used_percent: float


class NodeMeta(Struct, frozen=True):
    node: str  # its name
    effective: dict[str, str]
    dynamic: dict[str, str | None]  # as applied; None hides a static key
    static: dict[str, str]  # from the agent's config
    revision: int
