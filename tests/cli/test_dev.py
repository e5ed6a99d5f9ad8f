def test_a_dev_cluster_is_listed_cut_and_stopped(offline):
    assert "1 server and 2 nodes" in offline("dev", "up", "-nodes=2").stdout
    offline("dev", "kill", "node-2")

    rows = [line.split() for line in offline("dev", "ps").stdout.splitlines()]
    assert rows[0] == ["Name", "Role", "Status", "HTTP", "PIDs"]
    assert rows[1][:4] == ["server-1", "server", "(leader)", "running"]
    assert rows[3] == ["node-2", "node", "down", "-", "-"]
    assert offline.json("env")["NOMAD_ADDR"] == rows[1][4] == offline.json("dev", "ps")[0]["http"]
    dead = {"name": "node-2", "role": "node", "leader": False, "http": None, "pids": []}
    assert offline.json("dev", "ps")[2] == dead

    assert "Purged node-2" in offline("node", "purge", "node-2").stdout
    assert [view["node"]["name"] for view in offline.json("node", "status")] == ["node-1"]

    offline("dev", "down", "--keep-data")
    assert "no server answers; check that it is running" in offline.refuses("job", "status")
