"""One container, driven through its init (`inside/init.py`)."""

import asyncio
import json

from testcontainers.core.container import DockerContainer

from tests.chaos.waiting import Stuck, until_none

_LONGEST_COMMAND = 60


class Machine:
    def __init__(self, name, role, folder, fake_clock):
        self.name, self.role, self.folder = name, role, folder / name
        self.address = self.command = self._container = None
        self._fake_clock = fake_clock
        self._events_read = 0

    async def create(self, image, network, disk_mb):
        self.folder.mkdir()
        (self.folder / "events.jsonl").touch()
        self._container = DockerContainer(
            image,
            command="python3 /opt/chaos/init.py",
            env={"ROUST_CGROUPS": "off", "PATH": "/usr/local/bin:/usr/sbin:/usr/bin"},
            volumes=[(str(self.folder), "/shared", "rw")],
            network=network,
            hostname=self.name,
            cap_add=["NET_ADMIN"],
        ).with_tmpfs_mount("/data", f"size={disk_mb}m")
        await asyncio.to_thread(self._container.start)
        (container := self._container.get_wrapped_container()).reload()
        self.address = container.attrs["NetworkSettings"]["Networks"][network.name]["IPAddress"]

        async def booting():
            return [] if (self.folder / "control.sock").exists() else [f"{self.name} has not booted"]

        await until_none(booting, 60)

    async def remove(self):
        if self._container:
            await asyncio.to_thread(self._container.stop)

    async def do(self, command, *arguments):
        """Call a method of the init's `Controls`."""
        reader, writer = await asyncio.open_unix_connection(self.folder / "control.sock")
        try:
            writer.write(json.dumps([command, arguments]).encode() + b"\n")
            answer = json.loads(await asyncio.wait_for(reader.read(), _LONGEST_COMMAND))
        except TimeoutError:
            raise Stuck(f"{command} {arguments} took {self.name} more than {_LONGEST_COMMAND}s") from None
        finally:
            writer.close()
        if "error" in answer:
            raise RuntimeError(f"{command} failed on {self.name}: {answer['error']}")
        return answer["value"]

    async def start(self):
        await self.do("start", self.command, self._fake_clock)

    async def restart(self, signal="SIGTERM"):
        await self.do("stop", signal)
        await self.start()

    def new_events(self):
        with open(self.folder / "events.jsonl", "rb") as file:
            file.seek(self._events_read)
            whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
        self._events_read += len(whole_lines)
        return [json.loads(line) for line in whole_lines.splitlines()]

    async def gather_logs(self):
        """Returns them by name, and leaves them all in the machine's folder."""
        for name, text in (await self.do("logs")).items():
            (self.folder / name.replace("/", "-")).write_text(text)
        paths = self.folder.glob("*.log")
        return {f"{self.name}/{path.name}": path.read_text(errors="replace") for path in paths}
