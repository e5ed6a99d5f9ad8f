"""A node with some of everything, and an alloc that holds a part of it."""

from roust import (
    Alloc,
    Amounts,
    DeviceGroup,
    Grant,
    Group,
    HeldDevices,
    HeldPort,
    Inventory,
    JobKey,
    Network,
    Port,
    Resources,
    Task,
    reasons,
)

INVENTORY = Inventory(
    reserved=Amounts(500, 256),
    cores=tuple(range(1, 8)),
    core_mhz=2000,
    host_networks={"default": "10.0.0.1", "inner": "fd00::1"},
    reserved_ports=((22, 22), (8000, 8099)),
    devices=(DeviceGroup("acme", "gpu", "a1", ("g0", "g1"), {"memory": "16 GiB"}),),
)
GROUP = Group(
    name="app",
    networks=(Network(dynamic_ports=(Port(label="http", host_network="inner"),)),),
    tasks=(
        Task(name="train", driver="raw_exec", resources=Resources(cores=3, memory_max=-1)),
        Task(name="watch", driver="raw_exec"),
    ),
)
ALLOC = Alloc(
    *("id", JobKey("default", "model"), "app", 0, 0, "n1", Amounts(6100, 600, 300), ""),
    placed_because=reasons.OnEveryNode(),
    created_at=0.0,
    grant=Grant(
        (HeldPort("http", "fd00::1", 20001),),
        {"train": (2, 3, 6)},
        (HeldDevices("train", "acme", "gpu", "a1", ("g1",)),),
    ),
)
