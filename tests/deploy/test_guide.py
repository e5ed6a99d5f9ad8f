import re
from contextlib import closing

import pytest

from roust_agent.config import AgentConfig
from roust_protocol.hcl import load_config
from roust_protocol.model.declaration import declared_fields
from roust_protocol.timings import Timings
from roust_server.config import ServerConfig
from tests.deploy import story
from tests.deploy.guide import ROOT, section
from tests.deploy.machines import Site, need_namespaces


def test_the_guide_gives_a_cluster_that_outlives_a_server(tmp_path):
    need_namespaces()
    with closing(Site(tmp_path)) as site:
        reader = story.found_a_cluster(site)
        story.lose_and_replace_the_first_server(site, reader)


def settings_of(kind):
    return {field.hcl for field in declared_fields(kind)} - {"timings"}


@pytest.mark.parametrize(
    ("table", "kind"),
    [("/etc/roust/server.hcl", ServerConfig), ("/etc/roust/agent.hcl", AgentConfig), ("timings", Timings)],
)
def test_the_guide_lists_every_setting(table, kind):
    rows = section("Settings").partition(f"| In `{table}` |")[2].partition("\n\n")[0].splitlines()[2:]
    assert {name for row in rows for name in re.findall(r"\w+", row.split("|")[1])} == settings_of(kind)


def test_the_guide_has_the_default_timings(tmp_path):
    rows = [
        row.split("|") for row in section("Settings").partition("| In `timings`")[2].splitlines()[2:] if row
    ]
    pairs = [pair for row in rows for pair in zip(row[1].split(","), row[2].split(","), strict=True)]
    lines = "".join(f"{name} = {default}\n" for name, default in pairs).replace("`", "")
    (tmp_path / "server.hcl").write_text(f"timings {{\n{lines}}}\n")
    assert load_config(tmp_path / "server.hcl", ServerConfig).timings == Timings()


@pytest.mark.parametrize(("name", "kind"), [("server.hcl", ServerConfig), ("agent.hcl", AgentConfig)])
def test_an_example_config_sets_nothing_and_shows_every_setting(tmp_path, name, kind):
    example = ROOT / "deploy" / name
    assert load_config(example, kind) == kind()

    uncommented = re.sub(r'^# (\w+ +[={"])', r"\1", example.read_text(), flags=re.MULTILINE)
    (tmp_path / name).write_text(uncommented)
    assert load_config(tmp_path / name, kind).join == "TOKEN"
    assert set(re.findall(r"^\w+", uncommented, re.MULTILINE)) == settings_of(kind)
