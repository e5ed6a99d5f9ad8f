import re

from tests.cli.program import until_exists


def occupied_node(roust, script="exec sleep 600"):
    """A node whose drain must wait for a batch task, and another node."""
    roust.run_job("sums", script, type="batch")
    node = roust.json("alloc", "status", "sums[0]")["node"]
    return node, "node-1" if node != "node-1" else "node-2"


def eligibility(roust, node):
    return re.search(r"^Eligibility +(\w+)$", roust("node", "status", node).stdout, re.M)[1]


def test_status_shows_a_nodes_claims_allocs_and_attributes(roust):
    node, _ = occupied_node(roust)
    assert re.search(
        rf"^{node} .* ready +eligible +- +1 .* 32/1000 MB$", roust("node", "status").stdout, re.M
    )
    status = roust("node", "status", node).stdout
    assert "sums.app[0]" in status and "kernel.name" not in status
    assert re.search("kernel.name +linux", roust("node", "status", "-verbose", node).stdout)
    assert [alloc["name"] for alloc in roust.json("node", "status", node)["allocations"]] == ["sums.app[0]"]


def test_a_drain_is_followed_until_the_service_has_recovered(roust):
    roust.run_job(count=3)
    assert "node-1 is drained, and its turn has ended" in roust("node", "drain", "-enable", "node-1").stdout
    assert roust.json("job", "status", "web")["groups"]["app"]["healthy"] == 3
    assert roust("node", "drain").stdout == "No node is draining.\n"
    assert eligibility(roust, "node-1") == "ineligible"
    roust("node", "eligibility", "-enable", "node-1")
    assert eligibility(roust, "node-1") == "eligible"
    assert "not draining" in roust("node", "drain", "--monitor", "node-1").stdout


def test_the_holder_and_the_queue_are_shown_with_what_each_waits_for(roust):
    go = roust.folder / "go"
    holder, second = occupied_node(roust, until_exists(go))
    roust("node", "drain", "--detach", "--no-deadline", holder)
    roust("node", "drain", "--detach", "--deadline", "1h", second)

    for listing in (roust("node", "drain").stdout, roust("node", "status").stdout):
        assert re.search(rf"^{holder} +held .* letting 1 alloc of batch group sums.app finish", listing, re.M)
        assert re.search(rf"^{second} +queued .* number 1 in the queue; {holder} has the turn", listing, re.M)
    assert [drain["deadline"] is None for drain in roust.json("node", "drain")] == [True, False]

    with roust.start("node", "drain", "--monitor", second) as monitor:
        monitor.expect("number 1 in the queue")
        go.touch()
        assert monitor.finish() == 0
    assert f"{second} is drained" in monitor.output


def test_a_cancelled_drain_says_so(roust):
    node, _ = occupied_node(roust)
    with roust.start("node", "drain", node, terminal=True) as drain:
        drain.expect("letting 1 alloc")
        roust("node", "drain", "--disable", node)
        assert drain.finish() == 1
    assert f"The drain of {node} was cancelled" in drain.output
    assert eligibility(roust, node) == "eligible"


def test_a_turn_can_end_with_the_node_still_ineligible(roust):
    node, _ = occupied_node(roust)
    for flags in (["--release"], ["--disable", "--keep-ineligible"]):
        roust("node", "drain", "--detach", node)
        assert "Ended the drain" in roust("node", "drain", *flags, node).stdout
        view = roust.json("node", "status", node)
        assert (view["drain"], view["node"]["eligible"], view["allocs"]) == (None, False, 1)


def test_force_asks_on_a_terminal_unless_told_yes(roust):
    node, _ = occupied_node(roust)
    with roust.start("node", "drain", "--force", node, terminal=True) as drain:
        drain.expect("[y/N]")
        drain.type("\n")
        assert drain.finish() == 1
    assert eligibility(roust, node) == "eligible"
    with roust.start("node", "drain", "--force", "--yes", node, terminal=True) as drain:
        assert drain.finish() == 0
    assert roust.json("alloc", "status", "sums[0]")["node"] != node


def test_meta_is_applied_read_and_unset(roust):
    roust("node", "meta", "apply", "node-1", "rack=r=7", "note=a\x1bb")
    assert re.search(
        r"^note +a\\x1bb +applied\nrack +r=7 +applied$", roust("node", "meta", "read", "node-1").stdout, re.M
    )
    assert roust.json("node", "status", "node-1")["node"]["fingerprint"]["meta"]["rack"] == "r=7"
    assert "name a node" in roust.refuses("node", "meta", "apply", "rack=r8")
    assert "both set and unset" in roust.refuses("node", "meta", "apply", "node-1", "a=1", "--unset", "a")

    roust("node", "meta", "apply", "-node-id", "node-1", "-unset", "rack,note")

    assert roust.json("node", "meta", "read", "-node-id=node-1")["effective"] == {}


def test_stats_measure_the_machine(roust):
    assert re.search(
        r"^In use\nCPU +\d+ MHz\nMemory", roust("node", "status", "--stats", "node-1").stdout, re.M
    )
