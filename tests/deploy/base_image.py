"""A Debian 13 in which roust installs with no network, which the tests' engine and machines lack."""

import io
import shutil
import sys
import tarfile
import tomllib

from tests.deploy.guide import ROOT
from tests.deploy.machines import run

_SETTINGS = {
    "./etc/pip.conf": b"[global]\nno-index = true\nfind-links = /wheels\n",
    "./etc/apt/apt.conf.d/offline": b'Dir::Etc::SourceList "/dev/null";\n',
}


def offline_base_image(folder, *packages):
    tarball, wheels = folder / "base.tar", folder / "wheels"
    shutil.copyfile(run(ROOT / "scripts/make-base-image", *packages).strip(), tarball)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    with tarfile.open(tarball, "a") as tar:
        version = tar.getmember("./usr/bin/python3").linkname.removeprefix("python")
        run(
            *(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "--python-version", version),
            *("--dest", wheels, "--constraint", ROOT / "constraints.txt"),
            *project["project"]["dependencies"],
            *project["build-system"]["requires"],
        )
        tar.add(wheels, "./wheels")
        for name, content in _SETTINGS.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return tarball
