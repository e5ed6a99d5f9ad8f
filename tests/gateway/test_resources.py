"""Cores, devices and host networks, which the conformance suite's nodes lack."""

from roust import Amounts, Fingerprint
from roust_gateway.shapes.resources import allocated_resources, host_networks, node_resources
from tests.gateway.holders import ALLOC, GROUP, INVENTORY

GPU = {"Vendor": "acme", "Type": "gpu", "Name": "a1"}


def test_each_task_has_its_own_cores_and_devices():
    train, watch = allocated_resources(ALLOC, GROUP)["Tasks"].values()
    assert train["Cpu"] == {"CpuShares": 6000, "ReservedCores": (2, 3, 6)}
    assert train["Devices"] == [GPU | {"DeviceIDs": ("g1",)}]
    assert (watch["Cpu"], watch["Devices"]) == ({"CpuShares": 100, "ReservedCores": None}, None)


def test_a_node_has_what_it_reserves_too():
    whole, reserved = node_resources(Fingerprint("id", Amounts(15_500, 744), inventory=INVENTORY)).values()
    assert (whole["Cpu"]["CpuShares"], whole["Memory"]["MemoryMB"]) == (16_000, 1000)
    assert [device["ID"] for device in whole["Devices"][0]["Instances"]] == ["g0", "g1"]
    assert reserved["Networks"] == {"ReservedHostPorts": "22,8000-8099"}
    assert host_networks(INVENTORY) == {"inner": {"Name": "inner", "CIDR": "fd00::1/128"}}
