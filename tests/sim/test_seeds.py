import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.sim.run import RARE_PATHS, run_seed


@pytest.mark.parametrize("first", [0, 100])
def test_a_hundred_seeds_keep_every_promise_and_take_every_rare_path(first):
    rare = sum((run_seed(seed).rare for seed in range(first, first + 100)), Counter())
    assert [path for path in RARE_PATHS if not rare[path]] == []


def test_a_seed_replays_exactly_under_any_hash_seed():
    def digests(hash_seed):
        command = [sys.executable, "-m", "tests.sim", "--seeds", "12", "--workers", "1", "--digests"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2], text=True)

    first = digests("1")
    assert len(set(first.splitlines())) == 14
    assert digests("2") == digests("random") == first
