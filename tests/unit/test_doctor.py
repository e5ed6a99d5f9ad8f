"""Each of the doctor's findings, from a healthy cluster with one thing wrong."""

import re

import pytest
from msgspec.structs import replace

from roust_cli.doctor.evidence import Evidence, Unseen
from roust_cli.doctor.examination import examine
from roust_cli.survey import Survey
from roust_protocol.health import ServerHealth
from roust_protocol.model.job import Amounts, JobKey
from roust_protocol.model.members import Server, Token
from roust_protocol.model.records import Alloc, Cluster, Fingerprint, Node
from roust_protocol.model.rights import Rights
from roust_protocol.reasons import BelowCount
from roust_protocol.timings import DAY, Timings
from roust_protocol.views import JobView, NodeView, Roster

NOW, GB = 1000 * DAY, 2**30
CLUSTER, WEB = Cluster("id", leader="server-1"), JobKey("prod", "web")

WELL = {
    "heard": 0.2,
    "version": "1.0",
    "bus_version": "2.10.27",
    "bus": "mesh",
    "bus_running": True,
    "scheduler_running": True,
    "holds_log": True,
    "copies": 3,
    "lag": 0,
    "disk_free": 50 * GB,
    "disk_size": 100 * GB,
    "certificate_expires_at": NOW + 60 * DAY,
}
DOWN = {"heard": 60.0}
NEVER_HEARD = {name: getattr(ServerHealth(None), name) for name in WELL}
ALONE = {"bus": "", "copies": 1}
WAITING = {"bus": "", "copies": 0, "holds_log": False, "bus_running": False, "scheduler_running": False}
NO_COPY = {"holds_log": False, "lag": None}


def servers(*changes):
    return [
        ServerHealth(Server(f"server-{n}", "id", f"host-{n}", 4650), **WELL | changed)
        for n, changed in enumerate(changes, 1)
    ]


def node(name="node-1", version="1.0", expires_in=300 * DAY, **changes):
    fingerprint = Fingerprint("id", Amounts(), attributes={"roust.version": version})
    return NodeView(Node(name, fingerprint, 0, **changes), Amounts(), 0, None, NOW + expires_in)


def token(*grants, life=None, left=None):
    ends = None if life is None else NOW + left
    return Token("id", "ci", "", Rights.parse(grants), "ada", ends - life if ends else 0, ends)


def job(**changes):
    return JobView(WEB, "web", "service", 50, (), 0, 0, "ada", "running", False, {}, None, **changes)


def cut_off(**changes):
    return Alloc("id", WEB, "app", 0, 0, "node-1", Amounts(), "", BelowCount(1), 0, cut_off_at=1, **changes)


def evidence(*changes, cluster=CLUSTER, awaited=(), **parts):
    """Three servers, unless there is a change for each of some other number."""
    survey = Survey(cluster, Roster(cluster, [], NOW, 0, awaited), servers(*(changes or ({}, {}, {}))))
    well = Evidence(survey, NOW, 0.0, token("management"), [token("management")], [node()], [job()], [])
    return replace(well, **parts) if cluster else Evidence(survey, NOW)


def third(**changes):
    return evidence({}, {}, changes)


def found(case, *severities):
    """Each as "CHECK SEVERITY: TEXT; CURE"."""
    return [
        f"{check} {finding.severity}: {finding.text}; {finding.cure}"
        for check, findings in examine(case).items()
        for finding in findings
        if finding.severity in severities
    ]


HARMLESS = {
    "nothing": evidence(),
    "a little lag": third(lag=16),
    "a young certificate of a short life": evidence(
        *[{"timings": Timings(certificate_life=DAY), "certificate_expires_at": NOW + 0.7 * DAY}] * 3
    ),
    "a little skew": third(clock_offset=1.5),
    "a fourth server with no copy": evidence({}, {}, {}, NO_COPY),
    "an agent that restarts": evidence(nodes=[node(status="restarting")]),
    "a node that tells no version": evidence(nodes=[node(version="")]),
    "a dev node's endless credential": evidence(nodes=[replace(node(), credential_expires_at=None)]),
    "a short token in mid life": evidence(tokens=[token("read", life=3600, left=1800)]),
    "a join token near its end": evidence(tokens=[token("join-node", life=DAY, left=60)]),
    "a token that is over": evidence(tokens=[token("read", life=DAY, left=-1)]),
    "cut-off work with no replacement": evidence(cut_off=[cut_off()]),
    "replaced work that has exited": evidence(cut_off=[cut_off(next="new", exited_at=2)]),
}

NO_SPARE = "quorum warning: the loss of one more server would stop the cluster; bring server-3 back"
THIRD_DOWN = "servers problem: server-3, at host-3:4650, is down ... `roust cluster remove server-3`"
NO_LEADER = "leader problem: no leader answers"

# "..." stands for any text.
FAULTS = {
    "an election": (evidence(cluster=None), f"{NO_LEADER} ... an election takes"),
    "a dev cluster with no leader": (
        Evidence(Survey(None, None, []), NOW),
        f"{NO_LEADER} ... `roust dev up`",
    ),
    "silence": (Evidence(Survey(None, None, None), NOW), NO_LEADER, "servers problem: no server reports"),
    "a lost quorum": (
        evidence({}, DOWN, NEVER_HEARD, cluster=None),
        f"{NO_LEADER} ... bring the quorum back",
        "quorum problem: ... needs 2 of 3, and has 1; start ... server-2, server-3 ... cluster restore",
        "servers problem: server-2",
        THIRD_DOWN,
    ),
    "a server down, whose last words do not count": (
        third(
            **DOWN, version="0.9", bus_version="2.11", disk_free=0, certificate_expires_at=1, clock_offset=99
        ),
        NO_SPARE,
        THIRD_DOWN,
    ),
    "a server stopping": (third(stopping=True), NO_SPARE, "servers warning: server-3 is stopping"),
    "a server that stopped": (third(stopping=True, **DOWN), NO_SPARE, THIRD_DOWN),
    "no bus": (third(bus_running=False), NO_SPARE, "servers problem: server-3 has no nats-server"),
    "no scheduler": (third(scheduler_running=False), "servers problem: server-3 has no scheduler"),
    "a lone server": (evidence(ALONE), "quorum warning: with 1 server ... join 2 more ... ROUST_JOIN"),
    "a waiting server": (
        evidence(ALONE, WAITING),
        "quorum warning: with 2 servers ... join 1 more",
        "servers warning: server-2 waits for a third",
    ),
    "a missing copy": (third(**NO_COPY), "quorum warning: the log has 2 of its 3 copies ... --wait"),
    "lag": (third(lag=17), "lag warning: ... server-3 is 17 appends behind; stop no other server"),
    "a copy out of touch": (third(lag=None), "lag warning: ... server-3 cannot be confirmed"),
    "a filling disk": (
        third(disk_free=4 * GB),
        "disk warning: server-3 has 4.0 GB of 100.0 GB free; make room",
    ),
    "a full disk": (third(disk_free=2**20), "disk problem: server-3 has 1 MB"),
    "a recovery": (
        evidence(cluster=replace(CLUSTER, recovering=True), awaited=("node-7",)),
        "recovery problem: ... heard from node-7 ... `roust cluster resume`",
    ),
    "a held job": (
        evidence(jobs=[job(held=True)]),
        "recovery problem: held ... prod/web; run each job's file",
    ),
    "no nodes": (evidence(nodes=[]), "nodes warning: there are no nodes ... --join"),
    "nodes down": (
        evidence(nodes=[node(f"n{n}", version="0.9", status="down") for n in range(7)]),
        "nodes problem: down: n0, n1, n2, n3, n4 and 2 more; start `roust agent`",
    ),
    "maintenance": (
        evidence(nodes=[node(status="down", eligible=False)]),
        "nodes warning: down, and ineligible",
    ),
    "a lagging node": (
        evidence(nodes=[node(status="lagging")]),
        "nodes problem: ... not applying orders: node-1",
    ),
    "a node yet to rejoin": (
        evidence(nodes=[node(status="rejoining")]),
        "nodes warning: yet to tell ... node-1",
    ),
    "a node ahead": (
        evidence(nodes=[node(status="ahead")]),
        "nodes problem: ahead ... `roust cluster recover`",
    ),
    "work that may run twice": (
        evidence(cut_off=[cut_off(next="new")]),
        "fencing warning: roust cannot fence ... of prod/web ... on node-1; power ... stop_on_client_after",
    ),
    "mixed servers": (
        third(version="1.1"),
        "versions warning: ... 1.0 on server-1, server-2; 1.1 on server-3",
    ),
    "an old node": (evidence(nodes=[node(version="0.9")]), "versions warning: ... 0.9 on node-1; upgrade"),
    "mixed dev nodes": (
        evidence(survey=Survey(CLUSTER, None, []), nodes=[node(), node("node-2", version="0.9")]),
        "versions warning: nodes run different versions: 0.9 on node-2; 1.0 on node-1",
    ),
    "mixed buses": (third(bus_version="2.11.0"), "nats-server warning: ... 2.11.0 on server-3"),
    "mixed timings": (
        third(timings=Timings(heartbeat=1)),
        "timings warning: servers differ in `heartbeat`: it is 2s, but not on server-3",
    ),
    "a slow clock": (third(clock_offset=-5), "clocks warning: ... server-3 is 5s behind that of server-1"),
    "the leader's clock": (
        evidence({"clock_offset": -60}, {"clock_offset": -60}, {}),
        "clocks problem: the clock of server-3 is 1m ahead of that of server-1; run a time service",
    ),
    "our clock": (evidence(own_clock_offset=90), "clocks warning: this machine's clock is 1m30s ahead"),
    "an overdue certificate": (
        third(certificate_expires_at=NOW + 50 * DAY),
        "certificates warning: ... overdue",
    ),
    "an ending certificate": (
        third(certificate_expires_at=NOW + 3 * DAY),
        "certificates problem: ... within 3d",
    ),
    "an expired certificate": (
        third(certificate_expires_at=NOW),
        "certificates problem: ... expired on server-3",
    ),
    "an overdue credential": (
        evidence(nodes=[node(expires_in=99 * DAY)]),
        "credentials warning: ... overdue",
    ),
    "an ending credential": (evidence(nodes=[node(expires_in=DAY)]), "credentials problem: ... within 24h"),
    "an expired credential": (
        evidence(nodes=[node(expires_in=-1)]),
        "credentials problem: ... expired ... --join",
    ),
    "an ending token": (
        evidence(tokens=[token("read", life=90 * DAY, left=3 * DAY)]),
        'tokens warning: the token "ci" expires in 3d ... `roust token create`',
    ),
    "our own token, when no other can be seen": (
        evidence(own_token=token("read", life=DAY, left=60), tokens=Unseen("denied")),
        'tokens warning: the token "ci" expires in 1m',
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_harmless_is_not_reported(name):
    assert found(HARMLESS[name], "problem", "warning", "skipped") == []


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_with_its_cure_and_nothing_else_is(name):
    case, *expected = FAULTS[name]
    findings = found(case, "problem", "warning")

    assert len(findings) == len(expected), findings
    for finding, pattern in zip(findings, expected, strict=True):
        assert re.match(".*".join(map(re.escape, pattern.split(" ... "))), finding), finding
        assert not finding.endswith("; ")


def test_what_cannot_be_seen_is_skipped_and_never_called_ok():
    assert found(Evidence(Survey(None, None, None), NOW), "ok") == []
    limited = evidence(own_token=token("read@prod", "node-read"), tokens=Unseen("it needs management"))
    assert found(limited, "skipped") == [
        "recovery skipped: other namespaces need a token with list-jobs@*; ",
        "fencing skipped: other namespaces need a token with read-job@*; ",
        "tokens skipped: it needs management; ",
    ]


FIVE = {"copies": 5}


@pytest.mark.parametrize(
    ("changes", "spare", "shortcomings"),
    [
        ([ALONE], 0, []),
        ([ALONE, WAITING], 0, []),
        ([ALONE, WAITING | DOWN], 0, ["server-2 is down"]),
        (
            [ALONE, WAITING, WAITING],
            0,
            ["server-2 is starting", "server-3 is starting", "the log has 1 of its 3 copies"],
        ),
        ([{}, {}, {}], 1, []),
        ([{}, {}], 0, []),
        ([{}, {}, NO_COPY], 0, ["the log has 2 of its 3 copies"]),
        ([{}, {}, {"lag": 99}], 1, ["server-3 is lagging"]),
        ([{}, DOWN, DOWN], -1, ["server-2 is down", "server-3 is down"]),
        ([{}, {}, {}, NO_COPY], 1, []),
        ([{}, {}, {}, NO_COPY | DOWN], 0, ["server-4 is down"]),
        ([FIVE] * 5, 2, []),
    ],
)
def test_a_survey_says_how_many_servers_are_spare_and_what_to_wait_for(changes, spare, shortcomings):
    survey = evidence(*changes).survey
    assert (survey.quorum.spare, survey.shortcomings()) == (spare, shortcomings)
