"""A cluster's life, by the guide alone."""

from tests.deploy.guide import Reader, examples
from tests.deploy.machines import until


def found_a_cluster(site):
    reader = Reader(site)
    reader.follow("A cluster in five minutes")
    assert_whole(site)
    assert node_states(site) == {"node-1": "ready", "node-2": "ready"}
    assert "Hello from example.greeters[0]" in site["workstation"].run("roust alloc logs 'example[0]'")
    assert len(site.tasks()) == 2
    return reader


def lose_and_replace_the_first_server(site, reader):
    tasks = site.tasks()
    site.lose("server-1")
    site["workstation"].run("roust job scale example 3")
    assert tasks < site.tasks()
    until(lambda: server_states(site)["server-1"] == "down")
    reader.follow("Replacing a dead server")
    assert_whole(site)


def restart_everything(site, reader):
    tasks = site.tasks()
    restart_server, wait, restart_agent = examples("Stopping and upgrading")
    for server in restart_server.machines:
        reader.do(restart_server, server)
        reader.do(wait, *wait.machines)
    for node in restart_agent.machines:
        reader.do(restart_agent, node)
    until(lambda: set(node_states(site).values()) == {"ready"})
    assert site.tasks() == tasks


def remove_a_node(site, reader):
    count = len(site.tasks())
    reader.follow("Removing a node")
    assert [node for node, _ in site.tasks()] == ["node-1"] * count
    assert node_states(site) == {"node-1": "ready"}


def assert_whole(site):
    holders = [server["name"] for server in site.ask("cluster status")["servers"] if server["holds_log"]]
    assert sorted(holders) == ["server-1", "server-2", "server-3"]


def server_states(site):
    return {server["name"]: server["state"] for server in site.ask("cluster status")["servers"]}


def node_states(site):
    return {view["node"]["name"]: view["node"]["status"] for view in site.ask("node status")}
