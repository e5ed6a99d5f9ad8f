"""A supervisor's child, with real processes."""

import pytest

from roust_server.supervisor.child import Child
from tests.cluster.harness import until

POLITE = "trap 'echo asked >&2; exit' TERM; echo ready >&2; while :; do sleep 0.02; done"


@pytest.mark.parametrize(("starting", "said"), [(600, ["ready"]), (0, ["ready", "asked"])])
async def test_a_child_is_asked_to_stop_only_once_it_has_had_time_to_start(monkeypatch, starting, said):
    monkeypatch.setattr("roust_server.supervisor.child._STARTING", starting)
    lines = []
    child = Child("child", ["sh", "-c", POLITE], lines.append)
    child.start()
    await until(lambda: lines)
    await child.stop()
    assert lines == said and not child.running
