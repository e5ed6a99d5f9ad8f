"""The way into a command that needs containers: build the image, then start again beside an engine.

Building needs the network, which a throwaway engine lacks, so it comes first.
"""

import argparse
import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.chaos import image

NO_ENGINE = 69  # the exit code of scripts/with-podman
_BUILT = "ROUST_CHAOS_BUILT"


def parser(module, description):
    made = argparse.ArgumentParser(f"python -m {module}", description=description)
    made.add_argument("--revision", help="test this git revision, and not the working tree")
    made.add_argument("--keep", action="store_true", help="keep the logs even if all goes well")
    return made


def launch(module, options, work):
    """Exits with 0 if `await work(tarball, folder)` is true. Otherwise the folder is kept, for its logs."""
    if _BUILT not in os.environ:
        sys.exit(_build_and_start_again(module, options.revision))
    sys.stdout.reconfigure(line_buffering=True)
    folder, passed = Path(tempfile.mkdtemp(prefix="roust-chaos-")), False
    try:
        passed = asyncio.run(work(Path(os.environ[_BUILT], "image.tar"), folder))
    finally:
        if passed and not options.keep:
            shutil.rmtree(folder)
        else:
            print(f"the logs are in {folder}")
    sys.exit(0 if passed else 1)


def _build_and_start_again(module, revision):
    with_engine = image.ROOT / "scripts/with-podman"
    if code := subprocess.call([with_engine, "true"]):
        return code
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="roust-image-") as built:
        print(f"testing {image.describe(revision)}", flush=True)
        image.build(Path(built), revision)
        env = os.environ | {_BUILT: built, "PYTHONPATH": f"{built}/packages{os.pathsep}{image.ROOT}"}
        return subprocess.call([with_engine, sys.executable, "-m", module, *sys.argv[1:]], env=env)
