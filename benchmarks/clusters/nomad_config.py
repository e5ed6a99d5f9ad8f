"""The settings of Nomad's agents. Timers are its defaults; all that would look outside is off."""

import json
from pathlib import Path

from benchmarks.clusters.cluster import OVERSTATED

RPC, SERF = 1, 2  # how far these ports are above an agent's HTTP port


def _addresses(ports: list[int], offset: int) -> str:
    return json.dumps([f"127.0.0.1:{port + offset}" for port in ports])


def common(folder: Path, port: int, acl: bool) -> str:
    """An agent polls Consul even with every Consul feature off, hence the dead socket."""
    return f"""
        name      = "{folder.name}"
        data_dir  = "{folder}/data"
        bind_addr = "127.0.0.1"
        log_level = "WARN"
        disable_update_check        = true
        disable_anonymous_signature = true
        ports {{
          http = {port}
          rpc  = {port + RPC}
          serf = {port + SERF}
        }}
        advertise {{
          http = "127.0.0.1"
          rpc  = "127.0.0.1"
          serf = "127.0.0.1"
        }}
        consul {{
          address          = "unix://{folder}/no-consul.sock"
          auto_advertise   = false
          server_auto_join = false
          client_auto_join = false
        }}
        vault {{ enabled = false }}
        limits {{ http_max_conns_per_client = 0 }}  # by default 100, and the load has one address
        acl {{ enabled = {json.dumps(acl)} }}
    """


def server(ports: list[int], silent_nodes: bool) -> str:
    grace = 'heartbeat_grace = "1h"' if silent_nodes else ""
    return f"""
        server {{
          enabled          = true
          bootstrap_expect = {len(ports)}
          server_join {{
            retry_join     = {_addresses(ports, SERF)}
            retry_interval = "200ms"
          }}
          {grace}
        }}
    """


def client(server_ports: list[int]) -> str:
    return f"""
        client {{
          enabled           = true
          servers           = {_addresses(server_ports, RPC)}
          network_interface = "lo"
          cpu_total_compute = {OVERSTATED}
          memory_total_mb   = {OVERSTATED}
          options = {{
            "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
            "driver.allowlist"     = "raw_exec"
          }}
        }}
        plugin "raw_exec" {{
          config {{ enabled = true }}
        }}
    """
