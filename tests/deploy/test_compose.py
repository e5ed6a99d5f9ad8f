"""The image and compose.yaml, under a real engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from secrets import token_hex

import pytest

from tests.deploy.base_image import offline_base_image
from tests.deploy.guide import ROOT, examples
from tests.deploy.machines import run, until

WITH_ENGINE = ROOT / "scripts/with-podman"
MEMBERS = [f"{role}-{number}" for role in ("server", "node") for number in (1, 2, 3)]


def find_compose():
    if shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode:
        return "docker compose"
    return shutil.which("docker-compose")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_compose_runs_a_job_and_keeps_it_through_down_and_up(tmp_path):
    if not (compose := find_compose()):
        pytest.skip("neither `docker compose` nor `docker-compose` is installed")
    if (engine := subprocess.run([WITH_ENGINE, "true"], capture_output=True, text=True)).returncode == 69:
        pytest.skip(engine.stderr)
    base = offline_base_image(tmp_path, "tini")
    run(WITH_ENGINE, sys.executable, "-m", "tests.deploy.test_compose", compose, base, cwd=ROOT)


class Project:
    """Under names of its own, so that a user's containers, volumes and image are left alone."""

    def __init__(self, compose, folder):
        self.name, self._compose = f"roust-test-{token_hex(4)}", compose
        override = folder / "override.yaml"
        override.write_text(json.dumps({"services": {member: {"image": self.name} for member in MEMBERS}}))
        self._env = os.environ | {
            "BASE_IMAGE": f"{self.name}-base",
            "COMPOSE_FILE": f"{ROOT / 'compose.yaml'}:{override}",
            "COMPOSE_PROJECT_NAME": self.name,
        }

    def type(self, line):
        return run("sh", "-c", line.replace("docker compose", self._compose), env=self._env)

    def on(self, member, command):
        return self.type(f"docker compose exec -T {member} {command}")

    def ask(self, command):
        return json.loads(self.on("server-1", f"roust {command} --json"))

    def pages(self):
        """What the example's allocs serve, wherever they are."""
        fetch = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
        each = f'for n in 0 1 2; do python3 -c "{fetch}" http://127.0.0.1:800$n || true; done'
        return sorted(word for node in MEMBERS[3:] for word in self.on(node, f"sh -c '{each}'").split()[::3])


def exercise(project):
    (up, wait, run_job), (new_token,) = (example.text.splitlines() for example in examples("Compose"))
    served = [f"web.http[{index}]" for index in range(3)]
    project.type(up)
    project.type(wait)
    project.type(run_job)
    until(lambda: project.pages() == served)
    cluster = project.ask("cluster status")["cluster"]["id"]

    for node in MEMBERS[3:]:
        assert project.on(node, "find /join -type f").split() == ["/join/agent/token"]
        assert project.on(node, "ls -A /var/lib/roust").split() == ["agent"]
    assert "roust1-" not in project.type("docker compose logs")
    project.on("node-1", "sh -c 'sleep 0.1 & echo $! > /tmp/orphan'")
    until(lambda: not project.on("node-1", "sh -c 'ls -d /proc/$(cat /tmp/orphan) || true'"))
    project.type(new_token)

    project.type("docker compose down")
    project.type(up)
    project.type(wait)
    until(lambda: project.pages() == served)
    assert project.ask("cluster status")["cluster"]["id"] == cluster
    assert "web" in project.on("server-1", "roust job status")


def main(compose, base):
    import docker

    engine, project = docker.from_env(timeout=300), Project(compose, base.parent)
    engine.api.import_image_from_file(str(base), f"{project.name}-base", "latest")
    try:
        exercise(project)
    finally:
        print(project.type("docker compose logs --tail 25; docker compose down --volumes"))
        for name in (project.name, f"{project.name}-base"):
            if engine.images.list(name):
                engine.images.remove(name, force=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
