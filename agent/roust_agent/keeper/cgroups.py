"""A cgroup for each run, beneath the keeper's own in the v2 tree."""

import ctypes
import errno
import os
import signal
from contextlib import suppress
from pathlib import Path

_SYS_CLONE3 = 435
_CLONE_INTO_CGROUP = 1 << 33
_syscall = ctypes.PyDLL(None, use_errno=True).syscall


class _CloneArgs(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64)
        for name in (
            *("flags", "pidfd", "child_tid", "parent_tid", "exit_signal", "stack", "stack_size", "tls"),
            *("set_tid", "set_tid_size", "cgroup"),
        )
    ]


def own_cgroup() -> str | None:
    """This process's cgroup, if it may make children there and ROUST_CGROUPS is not `off`."""
    if os.environ.get("ROUST_CGROUPS") == "off":
        return None
    with suppress(OSError, ValueError):
        own = Path(Path("/proc/self/cgroup").read_text().partition("0::")[2].strip())
        for mount in Path("/proc/self/mountinfo").read_text().splitlines():
            root, mount_point = mount.split()[3:5]
            if " - cgroup2 " in mount and own.is_relative_to(root):
                cgroup = mount_point / own.relative_to(root)
                if os.access(cgroup / "cgroup.procs", os.W_OK):
                    return str(cgroup)
    return None


def fork_into(cgroup: str) -> int:
    """Make the cgroup and fork, with the child born inside it. Only a single-threaded process may call this.

    Moving a process afterwards would leave it a moment outside, and wait out an RCU grace period.
    """
    os.mkdir(cgroup)
    try:
        os.stat(f"{cgroup}/cgroup.kill")  # Linux 5.14 and later
        fd = os.open(cgroup, os.O_PATH)
        args = _CloneArgs(flags=_CLONE_INTO_CGROUP, exit_signal=signal.SIGCHLD, cgroup=fd)
        pid: int = _syscall(
            ctypes.c_long(_SYS_CLONE3), ctypes.byref(args), ctypes.c_long(ctypes.sizeof(args))
        )
        os.close(fd)
        if pid < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    except OSError:
        os.rmdir(cgroup)
        raise
    return pid


def destroy(cgroup: str | None) -> bool:
    """Kill everything in the cgroup and remove it. False means that some are still dying: call again."""
    if cgroup is None or _remove(cgroup):
        return True
    with suppress(OSError):
        Path(cgroup, "cgroup.kill").write_text("1")
    return all(_remove(folder) for folder, _, _ in os.walk(cgroup, topdown=False))


def _remove(cgroup: str) -> bool:
    try:
        os.rmdir(cgroup)
    except OSError as error:
        return error.errno != errno.EBUSY
    return True
