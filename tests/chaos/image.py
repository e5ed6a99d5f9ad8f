"""The machines' image: Debian's packages, roust's dependencies, and a copy of its source."""

import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FLOORS = ["agent", "cli", "client", "gateway", "protocol", "server"]
_PROGRAM = "#!/usr/bin/python3\nfrom roust_cli.main import main\n\nmain()\n"


def build(folder, revision=None):
    """Leaves `image.tar`, and in `packages` the same source for the clients to import."""
    project, packages, image = folder / "project", folder / "packages", folder / "image.tar"
    _copy_project(project, revision)
    settings = tomllib.loads((project / "pyproject.toml").read_text())
    for package in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        shutil.copytree(project / package, packages / Path(package).name)
    (folder / "roust").write_text(_PROGRAM)
    (folder / "roust").chmod(0o755)

    shutil.copyfile(_output(ROOT / "scripts/make-base-image", "libfaketime", "nftables"), image)
    with tarfile.open(image, "a") as tar:
        python = tar.getmember("./usr/bin/python3").linkname
        libraries = _libraries(settings["project"]["dependencies"], project / "constraints.txt", python)
        for tree in (libraries, packages):
            for path in tree.iterdir():
                tar.add(path, f"./usr/local/lib/{python}/dist-packages/{path.name}", filter=_owned_by_root)
        tar.add(folder / "roust", "./usr/local/bin/roust", filter=_owned_by_root)
        tar.add(Path(__file__).with_name("inside"), "./opt/chaos", filter=_owned_by_root)


def describe(revision=None):
    try:
        return _output("git", "-C", ROOT, "describe", "--always", revision or "--dirty")
    except (OSError, subprocess.CalledProcessError):
        return revision or "the working tree"


def _copy_project(destination, revision):
    """A run outlasts many an edit."""
    files = ["pyproject.toml", "constraints.txt"]
    if revision:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", revision, *_FLOORS, *files])
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(destination)
        return
    for floor in _FLOORS:
        shutil.copytree(ROOT / floor, destination / floor, ignore=shutil.ignore_patterns("__pycache__"))
    for name in files:
        shutil.copy(ROOT / name, destination)


def _libraries(requirements, constraints, python):
    """Wheels for the image's Python, which need not be ours."""
    key = hashlib.sha256(repr((requirements, constraints.read_text(), python)).encode()).hexdigest()[:12]
    cached = ROOT / ".cache/images" / f"libraries-{key}"
    if not cached.exists():
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            target = Path(scratch, "libraries")
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
            options = ["--python-version", python.removeprefix("python"), "--constraint", constraints]
            subprocess.run([*pip, *options, "--target", target, *requirements], check=True)
            try:
                target.rename(cached)
            except OSError:
                if not cached.exists():  # otherwise a run beside this one was first
                    raise
    return cached


def _owned_by_root(member):
    member.uid = member.gid = 0
    return member


def _output(*command):
    return subprocess.check_output(command, text=True).strip()
