import re
import sys

import pytest

HEAVY = r"rich|numpy|lark|nats\.js|roust_server|roust_agent|roust_gateway|roust_protocol\.(?:hcl|nomad_json)"


def imported(roust, *args, **options):
    printed = roust(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}, **options).stderr
    modules = re.findall(r"\| +(\S+)$", printed, re.M)
    assert "msgspec" in modules
    return modules


@pytest.mark.parametrize("command", ["job status", "node status", "eval list"])
def test_a_read_imports_nothing_heavy(roust, command):
    assert not [module for module in imported(roust, *command.split()) if re.match(HEAVY, module)]


def test_importing_the_client_loads_no_parser_and_no_bus(offline):
    modules = imported(offline, "-c", "from roust import BlockingClient, Job", program=(sys.executable,))
    assert not [module for module in modules if re.match(f"{HEAVY}|nats", module)]


def test_what_nats_is_spared_is_there_when_it_is_asked_for(offline):
    script = """if True:
        from roust_cli.startup import import_nats_sparingly
        import_nats_sparingly()
        import nats
        from importlib.metadata import version
        print(nats.js.api.Header.STATUS.value, version("nats-py") > "2")
    """
    assert offline("-c", script, program=(sys.executable,)).stdout == "Status True\n"
