"""The agent's end of the connection to its keeper."""

import asyncio
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, json

from roust_agent.keeper.folder import SOCKET, keeper_pid, socket_address
from roust_agent.keeper.messages import READY, VERSION, Instruction, News, to_line
from roust_protocol.errors import RoustError

_RETRY_SECONDS = 0.005
_KILLED_STARTS = 10  # in a row, that are put down to bad luck
_LONGEST_MESSAGE = 1 << 30
_NEWS = json.Decoder[News](News)


class _Greeting(Struct):
    """The part of an Inventory that every version of the protocol shares."""

    version: int


class KeeperClient:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._failed_starts = 0
        self._writer: asyncio.StreamWriter | None = None

    async def run(self, on_news: Callable[[News], None]) -> None:
        """Stay connected for ever, starting a keeper whenever there is none.

        The first news of each connection is an Inventory.
        """
        while True:
            reader, writer = await self._connect()
            try:
                if line := await _read_line(reader):
                    self._check_version(line)
                    self._writer = writer
                while line:
                    on_news(_NEWS.decode(line))
                    line = await _read_line(reader)
            finally:
                self._writer = None
                writer.close()

    def send(self, instruction: Instruction) -> None:
        """Never blocks. While there is no connection, the instruction is dropped."""
        if self._writer and not self._writer.is_closing():
            self._writer.write(to_line(instruction))

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while True:
            try:
                with suppress(FileNotFoundError, ConnectionError):
                    return await self._dial()
                if keeper_pid(self._folder):  # it is on its way in or out
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    await asyncio.to_thread(self._start_keeper)
            except OSError as error:
                raise RoustError(f"cannot reach the keeper in {self._folder}: {error}") from error

    async def _dial(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        with socket_address(self._folder, SOCKET) as address:
            return await asyncio.open_unix_connection(address, limit=_LONGEST_MESSAGE)

    def _start_keeper(self) -> None:
        command = [sys.executable, "-P", "-X", "utf8", "-m", "roust_agent.keeper", str(self._folder)]
        launch = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        self._failed_starts = 0 if launch.stdout == READY else self._failed_starts + 1
        cause = launch.stderr.decode(errors="replace").strip()
        if self._failed_starts and (cause or self._failed_starts > _KILLED_STARTS):
            raise RoustError(f"the keeper in {self._folder} cannot start: {cause or 'it keeps being killed'}")

    def _check_version(self, inventory: bytes) -> None:
        version = json.decode(inventory, type=_Greeting).version
        if version != VERSION:
            raise RoustError(
                f"the keeper in {self._folder} speaks protocol {version} and this agent speaks {VERSION}; "
                "drain the node with the release of roust that started the keeper, then change releases"
            )


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    """The next whole message, or nothing once the keeper has gone."""
    try:
        return await reader.readuntil(b"\n")
    except (asyncio.IncompleteReadError, ConnectionError):
        return b""
