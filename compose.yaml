# Three servers and three nodes on one machine. See docs/operations.md.
#
#   docker compose up --detach
#   docker compose exec server-1 roust cluster status --wait 1m --servers 3 --nodes 3
#   docker compose exec -T server-1 roust job run - < my.nomad.hcl

name: roust

x-member: &member
  image: roust
  pull_policy: never # server-1 builds it
  entrypoint: [tini, --, /opt/roust/bin/compose-entrypoint]
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-server: &server
  <<: *member
  command: [server]

x-node: &node
  <<: *member
  command: [agent, --raw-exec]

services:
  server-1:
    <<: *server
    build:
      context: .
      args: [BASE_IMAGE]
    hostname: server-1
    environment: {FOUNDER: "yes", ROUST_ADDRESS: server-1}
    volumes: ["server-1:/var/lib/roust", "server-token:/join/server", "node-token:/join/agent"]
  server-2:
    <<: *server
    hostname: server-2
    environment: {ROUST_ADDRESS: server-2}
    volumes: ["server-2:/var/lib/roust", "server-token:/join/server:ro"]
  server-3:
    <<: *server
    hostname: server-3
    environment: {ROUST_ADDRESS: server-3}
    volumes: ["server-3:/var/lib/roust", "server-token:/join/server:ro"]

  node-1:
    <<: *node
    hostname: node-1
    volumes: ["node-1:/var/lib/roust", "node-token:/join/agent:ro"]
  node-2:
    <<: *node
    hostname: node-2
    volumes: ["node-2:/var/lib/roust", "node-token:/join/agent:ro"]
  node-3:
    <<: *node
    hostname: node-3
    volumes: ["node-3:/var/lib/roust", "node-token:/join/agent:ro"]

volumes:
  server-1:
  server-2:
  server-3:
  node-1:
  node-2:
  node-3:
  # Apart, because whoever holds the servers' token can get the cluster's keys.
  server-token:
  node-token:
