"""A real bash, with the script that `roust completion bash` prints."""

import socket
from pathlib import Path

import pytest

from tests.cli.program import ROUST, eventually

TAB = """
eval "$(roust completion bash)"
compopt() { echo "compopt $*"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_roust_completion roust
printf '%s\\n' "${COMPREPLY[@]}"
"""


def offered(roust, line, **env):
    env["PATH"] = f"{Path(ROUST).parent}:{roust.env['PATH']}"
    result = roust("-c", TAB, "bash", *line.split(" "), program=("bash",), env=env)
    assert result.stderr == ""
    return result.stdout.split()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("roust n", "node namespace"),
        ("roust job r", "revert run"),
        ("roust job run --pre", "--preserve-counts"),
        ("roust job run ", "compopt -o default"),
        ("roust eval list --status b", "blocked"),
        ("roust job status ", ""),
        ("roust login ", ""),
    ],
)
def test_commands_flags_and_files_need_no_cluster(offline, line, words):
    assert offered(offline, line) == words.split()


def test_names_come_from_the_cluster(roust):
    roust("namespace", "apply", "prod")
    roust("job", "run", "--detach", "--namespace", "prod", roust.job_file("shop"))
    roust.run_job("w;reboot")
    roust.run_job("web")
    alloc = roust.json("alloc", "status", "web[0]")

    def soon(line, words):  # a busy machine may outlast the completion's patience
        eventually(lambda: offered(roust, line) == words.split())

    soon("roust job stop w", "web")
    soon("roust job status --namespace prod ", "shop")
    soon("roust job status --namespace p", "prod")
    soon("roust node drain node-", "node-1 node-2 node-3")
    soon(f"roust alloc logs {alloc['id'][:6]}", alloc["id"][:8])
    soon("roust alloc status we", "web.app[0]")
    soon(f"roust eval status {alloc['evaluation'][:6]}", alloc["evaluation"][:8])


def test_a_silent_cluster_offers_nothing(roust):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert offered(roust, "roust job stop ", ROUST_SERVERS=f"127.0.0.1:{silent.getsockname()[1]}") == []


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_script(offline, shell):
    assert f"_ROUST_COMPLETE={shell}_complete" in offline("completion", shell).stdout
