"""What this machine is and has. Everything is read locally: nothing is probed over the network."""

import os
import platform
import re
import shutil
import time
from pathlib import Path

from roust_agent.addresses import DEFAULT
from roust_agent.config import AgentConfig
from roust_agent.offer import inventory_of
from roust_protocol import __version__
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Fingerprint

_ASSUMED_MHZ = 1000  # where the kernel does not say, as on many ARM machines
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm"}


def fingerprint(node_id: str, config: AgentConfig) -> Fingerprint:
    """Raises RoustError for a config that does not suit the machine. The data folder need not exist yet."""
    system, cores, mhz = os.uname(), os.sched_getaffinity(0), _core_mhz()
    memory = config.memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    folder = Path(config.data_dir).absolute()
    disk = shutil.disk_usage(next(filter(os.path.exists, (folder, *folder.parents)))).total
    whole = Amounts(config.cpu or len(cores) * mhz, memory, disk // 2**20)
    inventory = inventory_of(config, whole, cores)
    drivers = ("raw_exec",) if config.raw_exec else ()
    release = _os_release()
    attributes = {
        "cpu.arch": _GO_ARCHITECTURES.get(system.machine, system.machine),
        "cpu.frequency": mhz,
        "cpu.numcores": len(cores),
        "cpu.reservablecores": len(inventory.cores),
        "cpu.totalcompute": whole.cpu,
        "kernel.arch": system.machine,
        "kernel.name": system.sysname.lower(),
        "kernel.version": system.release,
        "memory.totalbytes": whole.memory * 2**20,
        "os.name": release.get("ID", "linux"),
        "os.version": release.get("VERSION_ID", ""),
        "roust.version": __version__,
        "unique.hostname": system.nodename,
        "unique.network.ip-address": inventory.host_networks.get(DEFAULT, ""),
        "unique.storage.bytestotal": disk,
        **{f"driver.{driver}": 1 for driver in drivers},
    }
    as_text = {key: str(value) for key, value in attributes.items()}
    return Fingerprint(
        node_id,
        whole - inventory.reserved,
        config.datacenter,
        config.pool,
        config.node_class,
        drivers,
        as_text,
        config.meta,
        time.time(),
        inventory=inventory,
    )


def _core_mhz() -> int:
    """The rated speed where there is one: the current speed changes from one start to the next."""
    rated = Path("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq")
    if rated.exists():
        return int(rated.read_text()) // 1000
    current = re.search(r"^cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return int(current[1]) if current else _ASSUMED_MHZ


def _os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {}
