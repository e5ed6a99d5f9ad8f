"""The race's own parts. Nomad is not started here."""

import socket

import pytest

from benchmarks import table
from benchmarks.clusters import nomad_agent
from benchmarks.clusters.cluster import Shape
from benchmarks.clusters.roust import RoustCluster
from benchmarks.connections import Refused
from benchmarks.race import NotYet, race, run_once
from benchmarks.workloads import WORKLOADS, Workload


def test_a_workload_gives_its_figures():
    workload = WORKLOADS["drain"]
    ((name, seconds),) = run_once(workload, RoustCluster(workload.shape)).items()
    assert "drained" in name
    assert seconds > 0


@pytest.mark.parametrize(
    ("fields", "outcome", "words"),
    [({"AllAtOnce": True}, NotYet, "all_at_once"), ({"Priority": -1}, Refused, "400")],
)
def test_only_a_missing_feature_excuses_a_refusal(fields, outcome, words):
    with pytest.raises(outcome, match=words):
        race(Workload(lambda bench: bench.submit(bench.job("x") | fields), Shape(nodes=0)), repeat=1)


def test_the_table_gives_medians_ranges_and_their_ratio():
    results = {"done (s)": {"roust": [2, 1, 9], "nomad": [3000, 1500, 1000]}}
    assert list(table.rows("x", results)) == [
        "| `x` | done (s) | 2 (1 to 9) | 1,500 (1,000 to 3,000) | 750 |"
    ]


def test_nomad_is_not_started_where_there_is_a_network(monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setattr(nomad_agent, "program", lambda _: "/bin/true")
    with pytest.raises(RuntimeError, match="private namespaces"):
        nomad_agent.Agent(tmp_path / "agent", 4646, "")
