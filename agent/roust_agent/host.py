"""The real machine: alloc folders on its disk, and tasks under its keeper."""

import asyncio
import shutil
import time
from collections import ChainMap
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from roust_agent.core.effects import Discard, Effect, Launch
from roust_agent.drivers import raw_exec
from roust_agent.environment import interpolate, task_environment
from roust_agent.folders import TaskFolders, keeper_folder
from roust_agent.keeper.client import KeeperClient
from roust_agent.keeper.messages import Exited, Inventory, LogFiles, News, RunId, Start, Started
from roust_protocol.errors import RoustError
from roust_protocol.model.node_variables import node_variables
from roust_protocol.model.records import Fingerprint

MB = 2**20
_FULL = 0.9


class LinuxHost:
    def __init__(
        self, data_folder: Path, name: str, node: Callable[[], Fingerprint], known_allocs: Collection[str]
    ) -> None:
        self.alloc_folder = data_folder / "alloc"
        self.keeper_folder = keeper_folder(data_folder)
        self.pids: dict[RunId, int] = {}  # of the tasks that run
        self._name, self._node = name, node
        self._keeper = KeeperClient(self.keeper_folder)
        self._on_news: Callable[[News], None] = lambda news: None
        self._rubbish: asyncio.Queue[Path] = asyncio.Queue()
        self.alloc_folder.mkdir(0o700, exist_ok=True)
        for folder in self.alloc_folder.iterdir():
            if folder.name not in known_allocs:  # an earlier agent died while deleting it
                self._rubbish.put_nowait(folder)

    async def run(self, on_news: Callable[[News], None]) -> None:
        self._on_news = on_news
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keeper.run(self._hear))
            while True:
                await asyncio.to_thread(shutil.rmtree, await self._rubbish.get(), ignore_errors=True)

    def carry_out(self, effect: Effect) -> None:
        if isinstance(effect, Discard):
            self._rubbish.put_nowait(self.alloc_folder / effect.alloc)
        elif not isinstance(effect, Launch):
            self._keeper.send(effect)
        else:
            try:
                self._keeper.send(self._prepare(effect))
            except (OSError, RoustError) as error:
                self._on_news(Exited(effect.run, time.time(), "unstartable", error=str(error)))

    def disk_is_full(self) -> bool:
        usage = shutil.disk_usage(self.alloc_folder)
        return usage.used > _FULL * (usage.used + usage.free)

    def _hear(self, news: News) -> None:
        if isinstance(news, Inventory):
            self.pids.clear()
        for state in news.runs if isinstance(news, Inventory) else (news,):
            if isinstance(state, Started):
                self.pids[state.run] = state.pid
            else:
                self.pids.pop(state.run, None)
        self._on_news(news)

    def _prepare(self, launch: Launch) -> Start:
        task, logs, grant, fingerprint = launch.task, launch.task.logs, launch.assignment.grant, self._node()
        if missing := fingerprint.inventory.missing_from(grant):
            raise RoustError(f"this node no longer offers {missing}")
        folders = TaskFolders(self.alloc_folder / launch.run.alloc, task.name)
        folders.create()
        if task.dispatch_payload and task.dispatch_payload.file and (job := launch.assignment.job).dispatched:
            folders.write_local(task.dispatch_payload.file, job.payload)
        node = node_variables(self._name, fingerprint)
        env = task_environment(launch.assignment, task, folders, node, fingerprint.inventory)
        expand = partial(interpolate, variables=ChainMap(env, node), strict=True)
        argv, cwd = raw_exec.command_line(task.config, expand, folders.task)
        files = LogFiles(str(folders.log_prefix), logs.max_files, logs.max_file_size * MB)
        cores = grant.cores.get(task.name, ()) if grant else ()
        return Start(launch.run, argv, env, str(cwd), None if logs.disabled else files, cores)
