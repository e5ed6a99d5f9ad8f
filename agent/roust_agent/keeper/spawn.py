"""Starting a task's process, so that it inherits nothing from the keeper."""

import os
import resource
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from roust_agent.keeper import cgroups, processes
from roust_agent.keeper.journal import Launch
from roust_agent.keeper.messages import Start

_SPARE_FILES = 32  # for the journal, the log files, /proc and the agent


class Child(NamedTuple):
    """A forked process and the reading ends of its pipes."""

    pid: int
    failure: int  # reaches its end when the task's program starts, or else says why it could not
    outputs: dict[str, int]


class Spawner:
    """It sets up the calling process, whose stdin and stdout must be /dev/null by the first spawn."""

    def __init__(self) -> None:
        self._task_file_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_files = self._task_file_limits[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (self._max_files, self._max_files))
        _stop_ignoring_signals()

    def spawn(self, start: Start, launch: Launch, stdio: Sequence[int] = ()) -> Child:
        """Returns without waiting for the program to load, which may take long."""
        streams = ("stdout", "stderr") if start.logs else ()
        readers: dict[str, int] = {}
        writers: dict[str, int] = {}
        try:
            for name in ("failure", *streams):
                readers[name], writers[name] = os.pipe()
                os.set_blocking(readers[name], False)
                if writers[name] >= self._max_files - _SPARE_FILES:
                    raise OSError(f"the keeper is near its limit of {self._max_files} open files")
            with processes.marking(launch.marker):
                pid = _fork(launch.cgroup)
                if pid == 0:
                    self._become(
                        start,
                        writers["failure"],
                        stdio or (0, writers.get("stdout", 1), writers.get("stderr", 1)),
                    )
        except OSError:
            for fd in readers.values():
                os.close(fd)
            raise
        finally:
            for fd in writers.values():
                os.close(fd)
        return Child(pid, readers.pop("failure"), readers)

    def _become(self, start: Start, failure: int, stdio: Sequence[int]) -> NoReturn:
        culprit = start.cwd
        try:
            if os.isatty(stdio[0]):
                os.login_tty(stdio[0])
            else:
                os.setsid()
                for standard, fd in enumerate(stdio):
                    os.dup2(fd, standard)
            os.closerange(3, failure)
            os.closerange(failure + 1, self._max_files)
            resource.setrlimit(resource.RLIMIT_NOFILE, self._task_file_limits)
            os.chdir(start.cwd)
            if start.cores:
                culprit = "pinning it to its cores"
                os.sched_setaffinity(0, start.cores)
            culprit = start.argv[0]
            os.execvpe(culprit, start.argv, start.env)
        except Exception as error:
            os.write(failure, f"{culprit}: {getattr(error, 'strerror', error)}".encode()[-4096:])
        finally:
            os._exit(127)


def _fork(cgroup: str | None) -> int:
    if cgroup:
        with suppress(OSError):  # an old kernel, a seccomp filter or a quota; the marker serves instead
            return cgroups.fork_into(cgroup)
    return os.fork()


def _stop_ignoring_signals() -> None:
    """An ignored or blocked signal stays so across exec, but one with a handler returns to its default."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # The reaper handles SIGCHLD.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}:
        survive = number in (signal.SIGPIPE, signal.SIGXFSZ)
        signal.signal(number, (lambda *_: None) if survive else signal.SIG_DFL)
