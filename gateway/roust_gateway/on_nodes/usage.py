"""What an alloc and a node use. Nomad's "ticks" are MHz."""

from collections.abc import Collection

from roust_gateway.call import Call
from roust_gateway.on_nodes.allocs import alloc_of
from roust_gateway.on_nodes.meta import node_of
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import Json, nanoseconds
from roust_protocol.node_requests import TaskUsage

routes = Routes()


@routes.get("/v1/client/allocation/{id}/stats")
async def of_alloc(call: Call) -> object:
    client, alloc = await alloc_of(call)
    usage = await client.alloc_usage(alloc)
    at = {"Timestamp": nanoseconds(usage.at)}
    tasks = {name: _together([task]) | at | {"Pids": None} for name, task in usage.tasks.items()}
    return _together(usage.tasks.values()) | at | {"Tasks": tasks}


@routes.get("/v1/client/allocation/{id}/checks")
async def checks(call: Call) -> object:
    """No job can have any, as `check` blocks are refused."""
    client, alloc = await alloc_of(call)
    await client.alloc(alloc)
    return None


@routes.get("/v1/client/stats")
async def of_node(call: Call) -> object:
    usage = await call.client.node_usage(node_of(call))
    memory, disk = usage.memory, usage.disk
    busy = [core.user_percent + core.system_percent for core in usage.cores]
    disk_stats = {
        "Device": "",
        "Mountpoint": "",
        "Size": disk.total,
        "Used": disk.used,
        "Available": disk.available,
        "UsedPercent": 100 * disk.used / (disk.used + disk.available or 1),
        "InodesUsedPercent": usage.inodes_used_percent,
    }
    return {
        "Memory": {
            "Total": memory.total,
            "Used": memory.used,
            "Free": memory.free,
            "Available": memory.available,
        },
        "CPU": [
            {
                "CPU": core.name,
                "User": core.user_percent,
                "System": core.system_percent,
                "Idle": core.idle_percent,
                "TotalPercent": percent,
                "TotalTicks": usage.mhz * percent / (sum(busy) or 1),
            }
            for core, percent in zip(usage.cores, busy, strict=True)
        ],
        "CPUTicksConsumed": usage.mhz,
        "AllocDirStats": disk_stats,
        "DiskStats": [disk_stats],
        "DeviceStats": None,
        "Uptime": int(usage.uptime),
        "Timestamp": nanoseconds(usage.at),
    }


def _together(tasks: Collection[TaskUsage]) -> Json:
    user, system = sum(task.user_percent for task in tasks), sum(task.system_percent for task in tasks)
    cpu = {
        "UserMode": user,
        "SystemMode": system,
        "Percent": user + system,
        "TotalTicks": sum(task.mhz for task in tasks),
        "Measured": ["System Mode", "User Mode", "Percent"],
    }
    memory = {"RSS": sum(task.memory_bytes for task in tasks), "Measured": ["RSS"]}
    return {"ResourceUsage": {"CpuStats": cpu, "MemoryStats": memory, "DeviceStats": None}}
