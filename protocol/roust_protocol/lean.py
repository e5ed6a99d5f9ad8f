"""`python -m roust_protocol.lean MODULE` runs a daemon without what its libraries load and never use."""

import os
import runpy
import sys


def command_for(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", __name__, module]


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads slow the start
    sys.modules["rich"] = None  # type: ignore[assignment]  # structlog would spend 3 MB on it
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
