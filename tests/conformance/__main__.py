"""`python -m tests.conformance [PYTEST OPTION ...]` runs this suite against real Nomad. It needs root."""

import os
import sys
from pathlib import Path

from benchmarks.clusters.isolation import isolate

isolate()
only_here = f"--override-ini=testpaths={Path(__file__).parent}"
command = [sys.executable, "-m", "pytest", only_here, *sys.argv[1:]]
os.execve(sys.executable, command, os.environ | {"CONFORMANCE_PRODUCT": "nomad"})
