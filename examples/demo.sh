#!/usr/bin/env bash
# A tour on a throwaway cluster: a service survives the death of one node and the drain of two.
set -euo pipefail
cd "$(dirname "$0")"

ROUST_HOME=$(mktemp -d)
export ROUST_HOME

clean_up() {
    local status=$?
    trap '' INT TERM HUP PIPE
    set +e
    roust dev down >/dev/null
    rm -rf "$ROUST_HOME"
    if ((status)); then
        echo "The demo did not finish. Its cluster is gone." >&2
    else
        narrate "Every step worked. The cluster is gone; \`roust dev up\` starts one of your own."
    fi
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP PIPE

bold='' plain=''
if [[ -t 1 && -z ${NO_COLOR-} ]]; then
    bold=$'\e[1;35m' plain=$'\e[0m'
fi

narrate() { printf '\n%s# %s%s\n' "$bold" "$1" "$plain"; }

run() {
    printf '\n$ %s\n' "$*"
    "$@"
}

# Runs a Python program that Ctrl-C ends with no traceback.
py() { python3 -c "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)$1" "${@:2}"; }

# Fails unless the Python expression holds of `it`, the JSON that the roust command prints.
check() {
    roust "${@:2}" --json | py "
import json, sys
it = json.load(sys.stdin)
sys.exit(0 if $1 else 'Check failed: ' + sys.argv[1])" "$1"
}

# Waits until each of the three allocs answers a request from a node that matches the pattern.
expect_pages_from() {
    echo
    py '
import re, sys, time
from urllib.request import ProxyHandler, build_opener

first, nodes, deadline = int(sys.argv[1]), sys.argv[2], time.monotonic() + 60
for url in (f"http://127.0.0.1:{port}/" for port in range(first, first + 3)):
    while True:
        try:
            page = build_opener(ProxyHandler({})).open(url, timeout=2).read().decode().strip()
        except OSError as error:
            page = str(error)
        if re.search(f" on {nodes}$", page):
            break
        if time.monotonic() > deadline:
            sys.exit(f"Check failed: {url} gave {page!r}, not a page from {nodes}")
        time.sleep(0.1)
    print(f"GET {url} -> {page}", flush=True)' "$port" "$1"
}

# All dev nodes share this machine's ports, so the service needs three free ones in a row.
first_of_three_free_ports() {
    py '
import contextlib, random, socket

while True:
    first = random.randrange(20_000, 32_000)
    with contextlib.suppress(OSError):
        for port in range(first, first + 3):
            socket.create_server(("127.0.0.1", port)).close()
        break
print(first)'
}

narrate "Start a server and three nodes, on loopback."
run roust dev up --nodes 3
run roust node status

narrate "Run an HTTP service of three allocs. They are kept apart."
port=$(first_of_three_free_ports)
NOMAD_VAR_python=$(command -v python3)
export NOMAD_VAR_python
run roust job run --var "base_port=$port" web.nomad.hcl
check 'len({alloc["node"] for alloc in it["allocations"]}) == 3' job status web
expect_pages_from 'node-[123]'

narrate "Cut node-3's power. After 8 silent seconds it counts as down, and its alloc starts elsewhere."
run roust dev kill node-3
expect_pages_from 'node-[12]'

narrate "Running the same file again changes nothing, and returns once the service is healthy."
run roust job run --var "base_port=$port" web.nomad.hcl
run roust job status web
check 'it["node"]["status"] == "down"' node status node-3

narrate "Start node-3 again. It joins, and nothing moves back."
run roust dev start node-3
check 'it["node"]["status"] == "ready" and not it["allocations"]' node status node-3

narrate "Drain two nodes at once. They take turns: node-2 waits until the service has recovered."
run roust node drain --detach node-1
run roust node drain --detach node-2
check '[drain["turn"] for drain in it] == ["held", "queued"]' node drain
run roust node drain
run roust node drain --monitor node-1
run roust node drain --monitor node-2

narrate "The whole service now answers from node-3."
run roust node status
check 'it["groups"]["http"]["healthy"] == 3' job status web
expect_pages_from 'node-3'
