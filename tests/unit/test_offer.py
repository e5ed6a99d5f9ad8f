"""From an agent's config to what its node offers, and from a grant to what a task is given."""

import os
import re

import pytest

from roust import Group, Job, Resources, RoustError, Task
from roust_agent.config import AgentConfig
from roust_agent.core.effects import Launch
from roust_agent.folders import TaskFolders
from roust_agent.granted import resource_variables
from roust_agent.host import LinuxHost
from roust_agent.keeper.messages import RunId
from roust_agent.offer import inventory_of
from roust_protocol.hcl import load_config
from roust_protocol.model.inventory import DeviceGroup, Grant, HeldDevices, HeldPort, Inventory
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Fingerprint
from roust_protocol.node_messages import Assignment

CONFIG = """
network_interface = "lo"
min_dynamic_port  = 5000
max_dynamic_port  = 5999
host_network "own" { cidr = "127.0.0.9/32" }
host_network "wide" { cidr = "127.0.0.0/8" }
reserved {
  cpu            = 100
  memory         = 256
  cores          = "0-1"
  reserved_ports = "5500-5510, 22"
}
device "licence" { count = 2 }
device "nvidia/gpu/a100" {
  ids        = ["GPU-1", "/dev/dri/card0"]
  attributes = { memory = "40 GiB", links = 4 }
  env        = "CUDA_VISIBLE_DEVICES"
}
"""
GPUS = DeviceGroup(
    "nvidia",
    "gpu",
    "a100",
    ("GPU-1", "/dev/dri/card0"),
    {"memory": "40 GiB", "links": "4"},
    "CUDA_VISIBLE_DEVICES",
)


@pytest.fixture
def offer(tmp_path):
    def read(text):
        (tmp_path / "agent.hcl").write_text(text)
        return inventory_of(
            load_config(tmp_path / "agent.hcl", AgentConfig), Amounts(8000, 1024, 9999), range(4)
        )

    return read


def test_a_node_offers_what_its_config_says(offer):
    assert offer(CONFIG) == Inventory(
        Amounts(4100, 256, 0),
        (2, 3),
        2000,
        {"default": "127.0.0.1", "own": "127.0.0.9", "wide": "127.0.0.1"},
        (5000, 5999),
        ((22, 22), (5500, 5510)),
        (DeviceGroup("local", "licence", "licence", ("0", "1")), GPUS),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_dynamic_port = 40000", "above max_dynamic_port"),
        ('network_interface = "nosuch0"', "matches none of this machine's addresses; it has 127.0.0.1 on lo"),
        ('host_network "a" { cidr = "203.0.113.0/24" }', "matches none"),
        ('host_network "a" { cidr = "10/8" }', 'has the cidr "10/8"'),
        ('host_network "a" {}', "set its cidr or its interface"),
        ('host_network "a" { interface = "lo" }\n' * 2, 'two host networks named "a"'),
        ("reserved { memory = 1024 }", "reserved takes 1024 of the node's memory"),
        ('reserved { cores = "2-5" }', "names core 4"),
        ('reserved { reserved_ports = "22,90-80" }', 'holds "90-80"'),
        ('reserved { reserved_ports = "ssh" }', 'holds "ssh"'),
        ('device "gpu" {}', "needs a count or a list of ids"),
        ('device "a/b/c/d" { count = 1 }', "cannot name a device"),
        ('device "gpu" { ids = ["a,b"] }', 'has the id "a,b"'),
        ('device "gpu" { ids = ["a", "a"] }', "id a is listed twice"),
        ('device "gpu" { count = 1 }\n' * 2, "local/gpu/gpu is listed twice"),
        ('device "gpu" {\ncount = 1\nenv = "A=B"\n}', 'has the env "A=B"'),
        ("".join(f'device "d{n}" {{ count = 1 }}\n' for n in range(17)), "there are 17 device blocks"),
        ("".join(f'device "d{n}" {{ count = 1000 }}\n' for n in range(3)), "a node may have 2048"),
        (f'device "gpu" {{\ncount = 1\nattributes = {{ a = "{"x" * 129}" }}\n}}', 'device "gpu" cannot be'),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused(offer, text, message):
    with pytest.raises(RoustError, match=re.escape(message)):
        offer(text)


def variables(grant, name="main", **resources):
    task = Task(name=name, driver="raw_exec", resources=Resources(**resources))
    return resource_variables(task, grant, Inventory(core_mhz=2000, devices=(GPUS,)))


def test_a_task_is_told_of_its_groups_ports():
    env = variables(Grant((HeldPort("my-db", "10.0.0.1", 21000, to=5432), HeldPort("v6", "::1", 80, to=-1))))
    assert {name: value for name, value in env.items() if name.endswith("_my_db")} == {
        "NOMAD_PORT_my_db": "5432",
        "NOMAD_ALLOC_PORT_my_db": "5432",
        "NOMAD_HOST_PORT_my_db": "21000",
        "NOMAD_IP_my_db": "10.0.0.1",
        "NOMAD_HOST_IP_my_db": "10.0.0.1",
        "NOMAD_ADDR_my_db": "10.0.0.1:21000",
        "NOMAD_HOST_ADDR_my_db": "10.0.0.1:21000",
    }
    assert (env["NOMAD_HOST_IP_my-db"], env["NOMAD_PORT_v6"], env["NOMAD_ADDR_v6"]) == (
        "10.0.0.1",
        "80",
        "[::1]:80",
    )


def test_a_task_is_told_of_its_own_cores_and_devices_only():
    held = (HeldDevices("main", "nvidia", "gpu", "a100", (one,), GPUS.variable) for one in "ab")
    grant = Grant(cores={"main": (2, 3)}, devices=tuple(held))
    assert variables(grant, cores=2, memory_max=900) == {
        "NOMAD_CPU_LIMIT": "4000",
        "NOMAD_CPU_CORES": "2,3",
        "NOMAD_MEMORY_LIMIT": "300",
        "NOMAD_MEMORY_MAX_LIMIT": "900",
        "ROUST_DEVICES_gpu": "a,b",
        "CUDA_VISIBLE_DEVICES": "a,b",
    }
    assert variables(grant, "other") == {
        "NOMAD_CPU_LIMIT": "100",
        "NOMAD_MEMORY_LIMIT": "300",
        GPUS.variable: "",
    }


async def test_a_task_is_not_started_without_what_it_was_granted(tmp_path):
    node = Fingerprint("id", Amounts(), inventory=Inventory(cores=(0,)))
    task = Task(name="main", driver="raw_exec", config={"command": "true"})
    job = Job(id="db", groups=(Group(name="main", tasks=(task,)),))
    host, news = LinuxHost(tmp_path, "node-1", lambda: node, ()), []
    host._on_news = news.append

    host.carry_out(
        Launch(RunId("a", "main", 1), Assignment("a", 0, 0, job, grant=Grant(cores={"main": (1,)})), task)
    )
    assert [(each.how, each.error) for each in news] == [("unstartable", "this node no longer offers core 1")]


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "outside").mkdir()
    (folders := TaskFolders(tmp_path / "alloc", "main")).create()
    yield folders
    assert os.listdir(tmp_path / "outside") == []


def test_a_payload_replaces_a_link_in_its_place_and_follows_none_on_its_way(folders, tmp_path):
    local = folders.task / "local"
    (local / "file").symlink_to(tmp_path / "outside" / "file")
    (local / "folder").symlink_to(tmp_path / "outside")

    folders.write_local("file", b"one")
    folders.write_local("deep/../er/file", b"two")
    with pytest.raises(RoustError, match='cannot write "folder/file"'):
        folders.write_local("folder/file", b"three")
    assert ((local / "file").read_bytes(), (local / "er/file").read_bytes()) == (b"one", b"two")


@pytest.mark.parametrize("path", ["../../../outside/file", "a/../../file", "{}/outside/file", "."])
def test_a_payload_is_never_written_outside_the_local_folder(folders, tmp_path, path):
    with pytest.raises(RoustError, match="is not a file in the task's local folder"):
        folders.write_local(path.format(tmp_path), b"")
