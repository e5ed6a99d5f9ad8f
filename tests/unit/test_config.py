"""A daemon's settings, from its file, its environment and its flags."""

import click
import pytest

from roust_agent.config import AgentConfig
from roust_cli.configuration import configured
from roust_cli.parsing import Command
from roust_protocol.errors import RoustError, SpecError
from roust_protocol.timings import DAY

FILE = """\
name = "from-file"
datacenter = "zürich"
pool = "from-file"
raw_exec = true
servers = ["a", "b:1"]
meta {
  rack = "r1"
  row = "from-file"
}
timings {
  credential_life = "30d"
}
"""


@pytest.fixture
def settings(tmp_path):
    def read(*args, text=FILE, encoding="utf-8"):
        if text is not None:
            (tmp_path / "agent.hcl").write_bytes(text.encode(encoding))
        command = click.command(cls=Command)(
            configured(AgentConfig, tmp_path / "agent.hcl")(lambda config: config)
        )
        return command.main(list(args), standalone_mode=False)

    return read


def test_flags_override_the_environment_which_overrides_the_file(settings, monkeypatch):
    monkeypatch.setenv("ROUST_NAME", "from-env")
    monkeypatch.setenv("ROUST_POOL", "from-env")
    config = settings("--name", "from-flag", "--meta", "row=a=b", "--no-raw-exec", "-cpu=500")

    assert (config.name, config.pool, config.datacenter) == ("from-flag", "from-env", "zürich")
    assert (config.meta, config.raw_exec, config.cpu) == ({"rack": "r1", "row": "a=b"}, False, 500)
    assert (config.servers, config.timings.credential_life) == (("a", "b:1"), 30 * DAY)


def test_with_no_file_the_defaults_hold_but_a_file_that_is_named_must_exist(settings):
    assert settings(text=None) == AgentConfig()
    with pytest.raises(SpecError, match=r"nowhere\.hcl: cannot be read"):
        settings("--config", "nowhere.hcl")


def test_a_file_means_the_same_however_it_was_saved(settings):
    odd = FILE.replace("  ", "\t").replace("\n", "\r\n").rstrip()
    assert settings(text=odd, encoding="utf-8-sig") == settings()
    with pytest.raises(SpecError, match="save it as UTF-8"):
        settings(encoding="utf-16")


def test_text_without_its_quotes_is_refused(settings):
    with pytest.raises(SpecError, match="text goes in quotes"):
        settings(text="datacenter = dc1")


def test_timings_under_which_every_node_would_flap_are_refused(settings):
    settings().timings.check()
    with pytest.raises(RoustError, match="one late heartbeat would exceed node_silence"):
        settings(text='timings {\n  heartbeat = "20s"\n}').timings.check()


def test_every_mistake_in_a_file_is_named_with_its_line(settings):
    with pytest.raises(SpecError) as refusal:
        settings(text='datadir = "/x"\ncpu = 0\nraw_exec = "maybe"\ntimings {\n  heartbeat = "soon"\n}\n')

    problems = refusal.value.problems
    assert [problem.where.rpartition(":")[2] for problem in problems] == ["1", "2", "3", "5"]
    assert problems[0].cure == 'did you mean "data_dir"?'
