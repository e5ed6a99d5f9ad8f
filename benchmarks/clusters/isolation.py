"""Private namespaces for Nomad's agents, which would probe cloud metadata addresses and edit the cgroups."""

import os
import socket
import sys
from pathlib import Path

_CGROUPS = "/sys/fs/cgroup"
_TRIED = "ROUST_ISOLATED"


def mount_points() -> list[str]:
    return [line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()]


def is_isolated() -> bool:
    """Whether `lo` is the only interface, and there is no cgroup tree to edit."""
    return [name for _, name in socket.if_nameindex()] == ["lo"] and _CGROUPS not in mount_points()


def isolate() -> None:
    """Start this program again in its own network, mount and pid namespaces, unless it is in them.

    A shell stays as process 1 to collect orphans. When it exits, the kernel ends whatever is left.
    """
    if is_isolated():
        return
    if os.geteuid() != 0:
        sys.exit("Nomad is started only in private namespaces, and making them needs root")
    if _TRIED in os.environ:
        sys.exit("the new namespaces still have a network or a cgroup tree, so Nomad is not started")
    hide_cgroups = f"umount -R {_CGROUPS} && " if _CGROUPS in mount_points() else ""
    script = f'ip link set lo up && {hide_cgroups}"$@"; exit $?'
    unshare = "unshare --net --mount --propagation=private --pid --fork --mount-proc --kill-child"
    command = [*unshare.split(), "sh", "-c", script, "sh", sys.executable, *sys.orig_argv[1:]]
    os.execvpe("unshare", command, os.environ | {_TRIED: "1"})
