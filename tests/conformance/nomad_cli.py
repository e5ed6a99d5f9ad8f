"""The real `nomad` program."""

import json
import re
import subprocess
from contextlib import contextmanager

from benchmarks.clusters.cluster import program
from tests.conformance.api import PATIENCE


class NomadCli:
    def __init__(self, env, folder):
        self._options = {"env": env, "cwd": folder, "text": True}

    def __call__(self, *args, code=0, stdin=""):
        """Its output and its errors, with each run of spaces made one."""
        result = self.run(*args, stdin=stdin)
        output = result.stdout + result.stderr
        assert result.returncode == code, output
        assert "panic" not in output
        return re.sub(" +", " ", output)

    def run(self, *args, stdin=""):
        command = [program("nomad"), *args]
        return subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE, **self._options)

    def json(self, *args):
        return json.loads(self(*args))

    @contextmanager
    def following(self, *args):
        """Its output, while it runs."""
        command = [program("nomad"), *args]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **self._options) as process:
            try:
                yield process.stdout
            finally:
                process.kill()
