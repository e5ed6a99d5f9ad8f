"""The short runs that are part of `make test`. Each is a command that can be repeated by hand."""

import subprocess
import sys

import pytest

from tests.chaos.image import ROOT
from tests.chaos.launch import NO_ENGINE

pytestmark = pytest.mark.timeout(1200)  # the first builds the image


def passes(*words):
    with subprocess.Popen([sys.executable, "-m", *words], cwd=ROOT) as process:
        try:
            code = process.wait()
        finally:
            process.terminate()  # which lets it remove its containers
    if code == NO_ENGINE:
        pytest.skip("containers need Docker, or root for a Podman of our own")
    return code == 0


def test_a_short_storm_breaks_no_promise():
    assert passes("tests.chaos", "--seed", "12", "--faults", "30")


def test_a_rolling_restart_restarts_no_task_and_fails_no_command():
    assert passes("tests.chaos.rolling")
