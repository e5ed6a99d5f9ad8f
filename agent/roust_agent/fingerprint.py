"""What this machine is and has. Everything is read locally: nothing is probed over the network."""

import fcntl
import os
import platform
import re
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

from roust_agent.config import AgentConfig
from roust_protocol import __version__
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Fingerprint

_ASSUMED_MHZ = 1000  # where the kernel does not say, as on many ARM machines
_SIOCGIFADDR = 0x8915
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm"}


def fingerprint(node_id: str, config: AgentConfig) -> Fingerprint:
    system, cores, mhz = os.uname(), len(os.sched_getaffinity(0)), _core_mhz()
    installed_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    disk = shutil.disk_usage(config.data_dir).total
    capacity = Amounts(config.cpu or cores * mhz, config.memory or installed_memory // 2**20, disk // 2**20)
    drivers = ("raw_exec",) if config.raw_exec else ()
    release = _os_release()
    attributes = {
        "cpu.arch": _GO_ARCHITECTURES.get(system.machine, system.machine),
        "cpu.frequency": mhz,
        "cpu.numcores": cores,
        "cpu.totalcompute": capacity.cpu,
        "kernel.arch": system.machine,
        "kernel.name": system.sysname.lower(),
        "kernel.version": system.release,
        "memory.totalbytes": capacity.memory * 2**20,
        "os.name": release.get("ID", "linux"),
        "os.version": release.get("VERSION_ID", ""),
        "roust.version": __version__,
        "unique.hostname": system.nodename,
        "unique.network.ip-address": _ip_address(),
        "unique.storage.bytestotal": disk,
        **{f"driver.{driver}": 1 for driver in drivers},
    }
    as_text = {key: str(value) for key, value in attributes.items()}
    return Fingerprint(
        node_id,
        capacity,
        config.datacenter,
        config.pool,
        config.node_class,
        drivers,
        as_text,
        config.meta,
        time.time(),
    )


def _core_mhz() -> int:
    """The rated speed where there is one: the current speed changes from one start to the next."""
    rated = Path("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq")
    if rated.exists():
        return int(rated.read_text()) // 1000
    current = re.search(r"^cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return int(current[1]) if current else _ASSUMED_MHZ


def _ip_address() -> str:
    """The IPv4 address of the interface with the widest route, which is the default one if there is one."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        routes = [line.split() for line in Path("/proc/net/route").read_bytes().splitlines()[1:]]
        widest = min(
            routes, key=lambda route: (int(route[7], 16).bit_count(), int(route[6])), default=[b"lo"]
        )
        return socket.inet_ntoa(fcntl.ioctl(any_socket, _SIOCGIFADDR, widest[0].ljust(40, b"\0"))[20:24])
    return ""


def _os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}
