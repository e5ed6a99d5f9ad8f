import psutil

from roust_agent.config import AgentConfig
from roust_agent.fingerprint import fingerprint


def test_a_node_gives_one_of_its_own_addresses(tmp_path):
    attributes = fingerprint("id", AgentConfig(data_dir=str(tmp_path))).attributes

    own = {address.address for addresses in psutil.net_if_addrs().values() for address in addresses}
    assert attributes["unique.network.ip-address"] in own
