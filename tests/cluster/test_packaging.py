"""roust as a user installs it: in a clean environment, far from the checkout. pip needs its index."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from roust_cli.dev.cluster import DevCluster
from roust_server.bus.nats_server import find_nats_server

PROJECT = Path(__file__).parents[2]

JOB = """
job "hello" {
  type = "batch"
  group "main" {
    task "say" {
      driver = "raw_exec"
      config {
        command = "sh"
        args    = ["-c", "echo hello from ${node.unique.name} > %s"]
      }
    }
  }
}
"""
IMPORT_EVERYTHING = """
import importlib, importlib.util, pkgutil, sys
for name in ("roust", "roust_agent", "roust_cli", "roust_protocol", "roust_server"):
    package = importlib.import_module(name)
    assert package.__file__.startswith(sys.prefix), package.__file__
    for module in pkgutil.walk_packages(package.__path__, f"{name}."):
        importlib.import_module(module.name)
print([name for name in ("pytest", "_pytest", "hypothesis", "tests") if importlib.util.find_spec(name)])
print([name for name in ("unittest", "doctest") if name in sys.modules])
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder / "dist", PROJECT)
    (built,) = (folder / "dist").iterdir()
    return built


def git_url(_):
    if not (PROJECT / ".git").exists():
        pytest.skip("this copy of the source is not a git repository")
    return f"git+{PROJECT.as_uri()}"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_an_installed_roust_runs_a_job_and_needs_no_test_library(tmp_path, source):
    programs, home = tmp_path / "venv/bin", tmp_path / "home"
    venv.create(programs.parent, symlinks=True)
    (programs / "nats-server").symlink_to(find_nats_server().path)
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(*pip, "install", "--no-compile", "--constraint", PROJECT / "constraints.txt", source(tmp_path))
    (tmp_path / "hello.nomad").write_text(JOB % (tmp_path / "greeting"))
    as_a_user = {"cwd": tmp_path, "env": {"PATH": os.defpath, "ROUST_HOME": str(home)}, "timeout": 120}

    try:
        run(programs / "roust", "dev", "up", "--nodes", "1", **as_a_user)
        run(programs / "roust", "job", "run", "--wait", "hello.nomad", **as_a_user)
    finally:
        if DevCluster(home).exists:
            DevCluster(home).down()

    assert (tmp_path / "greeting").read_text() == "hello from node-1\n"
    assert run(programs / "python", "-c", IMPORT_EVERYTHING, **as_a_user) == "[]\n[]\n"
