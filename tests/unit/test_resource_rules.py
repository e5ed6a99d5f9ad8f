"""What a job may ask for in ports, cores, memory and devices."""

import re

import pytest

from roust import SpecError
from roust_protocol.hcl import read_job

JOB = """
job "web" {{
  group "main" {{
    network {{ {network} }}
    task "main" {{
      driver = "raw_exec"
      config {{ command = "true" }}
      {task}
      resources {{ {resources} }}
    }}
  }}
}}
"""


def read(network="", resources="", task=""):
    parts = {"network": network, "resources": resources, "task": task}
    text = JOB.format(**{name: f";{part};" for name, part in parts.items()})
    return read_job(text.replace(";", "\n"), filename="web.hcl")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"network": 'mode = "bridge"'}, 'mode "bridge" is not supported yet'),
        ({"network": 'hostname = "h"'}, '"hostname" in network is not supported yet'),
        ({"network": 'dns { servers = ["::1"] }'}, '"dns" in network is not supported yet'),
        ({"network": 'port "a-b" {};port "a_b" { static = 1 }'}, "would share NOMAD_PORT_a_b"),
        ({"network": 'port "a" { static = 80 };port "b" { static = 80 }'}, "port 80 is asked for twice"),
        ({"network": 'port "" {}'}, "label is empty"),
        ({"network": 'port "a" { host_network = "${meta.net}" }'}, "a variable in host_network"),
        (
            {"network": "".join(f'port "p{n}" {{}};' for n in range(1025))},
            "1025 ports, and the limit is 1024",
        ),
        ({"resources": "cpu = 500;cores = 1"}, "both cpu and cores"),
        ({"resources": "cores = 5000"}, "for MHz, set cpu instead"),
        ({"resources": "memory = 500;memory_max = 499"}, "below the memory of 500 MB"),
        ({"resources": 'device "a//b" {}'}, "cannot name a device"),
        ({"resources": 'device "gpu" { count = 1025 }'}, "lower count to 1024"),
        ({"resources": 'device "gpu" {};' * 9}, "more than 8 device blocks"),
        (
            {"resources": 'device "gpu" {;constraint {;attribute = "${device.ids}";regexp = "a";};}'},
            "this test of",
        ),
        ({"task": 'dispatch_payload { file = "a/../../b" }'}, "not a file in the task's local folder"),
        ({"task": 'dispatch_payload { file = "/b" }'}, "not a file in the task's local folder"),
    ],
)
def test_what_no_node_could_give_is_refused(asked, message):
    with pytest.raises(SpecError, match=re.escape(message)):
        read(**asked)


def test_what_has_no_effect_gets_a_warning():
    test = 'constraint {;attribute = "${device.attr.memory}";operator = ">";value = "4 gigs";}'
    warnings = read('port "a" { ignore_collision = true }', f'device "gpu" {{;{test};}}').warnings
    assert [warning.cause for warning in warnings] == [
        'the port "a" is not static, so ignore_collision has no effect',
        '"gigs" is not a unit, so "4 gigs" is compared as text',
    ]
