"""The guide, `deploy/install` and the units, on machines whose process 1 is systemd."""

import os
from contextlib import closing
from secrets import token_hex

import pytest

from roust_agent.keeper import cgroups
from tests.deploy import story
from tests.deploy.base_image import offline_base_image
from tests.deploy.guide import ROOT, examples
from tests.deploy.machines import INSIDE, SYSTEM_PATH, Namespaces, Site, need_namespaces, run, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


class SystemdSite(Site):
    def __init__(self, folder, image):
        super().__init__(folder)
        self._image = image
        self._cgroup = f"{cgroups.own_cgroup()}/roust-test-{token_hex(4)}"

    def boot(self, name, folder):
        os.makedirs(cgroup := f"{self._cgroup}/{folder.name}")
        first = [INSIDE / "boot-systemd", name, folder, self._image, cgroup]
        machine = Namespaces(first, {"PATH": SYSTEM_PATH, "HOME": "/root"})
        machine.wait_for("systemctl is-active multi-user.target")
        return machine

    def close(self):
        try:
            for name, machine in self.items():
                (self.folder / name).mkdir()
                journal = machine.run("journalctl --output cat --unit 'roust-*' || true")
                (self.folder / name / "journal.log").write_text(journal)
        finally:
            try:
                super().close()
            finally:
                until(lambda: cgroups.destroy(self._cgroup))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The layers of a disk on which the guide's first section has been followed."""
    need_namespaces()
    if not cgroups.own_cgroup():
        pytest.skip("systemd needs a cgroup v2 of its own")
    folder = tmp_path_factory.mktemp("systemd")
    base = folder / "base"
    base.mkdir()
    run("tar", "--extract", "--file", offline_base_image(folder, "dbus", "procps", "systemd"), "-C", base)
    (base / "etc/machine-id").write_text("")
    (base / "etc/systemd/system/multi-user.target.wants/nats-server.service").unlink()
    (base / "clone").mkdir()
    files = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    copy = 'tar --create --ignore-failed-read --files-from - | tar --extract -C "$0"'
    run("sh", "-c", copy, base / "clone", stdin=files, cwd=ROOT)

    with closing(SystemdSite(folder, base)) as site:
        (install,) = examples("Install")
        site["server-1"].run(f"cd /clone; {install.text}")
    return f"{folder}/1-server-1/upper:{base}"


@pytest.fixture
def site(tmp_path, image):
    with closing(SystemdSite(tmp_path, image)) as site:
        yield site


def shown(machine, unit, name):
    return machine.run(f"systemctl show --value --property {name} {unit}").strip()


def test_the_whole_guide_holds_under_systemd(site):
    reader = story.found_a_cluster(site)
    story.restart_everything(site, reader)
    story.lose_and_replace_the_first_server(site, reader)
    story.remove_a_node(site, reader)


def test_tasks_outlive_their_agent_and_a_server_stops_cleanly(site):
    story.found_a_cluster(site)
    tasks = site.tasks()
    node = site[min(tasks)[0]]
    assert node.run("cat /sys/fs/cgroup/system.slice/roust-agent.service/roust-*/cgroup.procs")
    for command in ("restart", "stop", "start", "kill --kill-whom main --signal KILL"):
        before = shown(node, "roust-agent", "MainPID")
        node.run(f"systemctl {command} roust-agent")
        if command != "stop":
            until(lambda old=before: shown(node, "roust-agent", "MainPID") not in (old, "0"))
            node.wait_for("journalctl --unit roust-agent --invocation 0 --grep event=starting")
        assert site.tasks() == tasks
    site["workstation"].wait_for("roust alloc logs 'example[0]' && roust alloc logs 'example[1]'")
    assert site.tasks() == tasks
    site["workstation"].run("roust job stop example")
    assert site.tasks() == set()

    server = site["server-1"]
    assert server.run("ps -o user= -C roust,nats-server,python3").split() == ["roust"] * 4
    assert shown(server, "roust-server", "KillMode") == "mixed"
    server.run("systemctl stop roust-server")
    assert shown(server, "roust-server", "Result") == "success"
    log = server.run("journalctl --unit roust-server --output cat")
    assert "event=stopped" in log
    assert "starting it again" not in log
    assert "SIGKILL" not in log


def test_a_server_that_was_started_too_early_runs_once_its_cluster_is_founded(site):
    server = site["server-1"]
    server.run("systemctl enable --now roust-server")
    server.wait_for("journalctl --unit roust-server --grep 'belongs to no cluster'")
    server.run("roust cluster init --address 10.0.0.1; roust cluster status --wait 1m")
    assert server.run("find /var/lib/roust/server ! -user roust") == ""


def test_the_units_are_sound(site):
    machine = site["server-1"]
    assert machine.run("systemd-analyze verify /etc/systemd/system/roust-*.service 2>&1") == ""
    machine.run("systemd-analyze security --threshold 20 roust-server")


def test_installing_again_keeps_the_config_files_private_and_as_they_are(site):
    machine = site["server-1"]
    machine.run("echo '# mine' | tee /etc/roust/*.hcl; /clone/deploy/install")
    assert machine.run("cat /etc/roust/*.hcl") == "# mine\n" * 2
    assert machine.run("runuser -u nobody -- find /etc/roust -type f -readable") == ""
