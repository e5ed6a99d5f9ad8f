# Settings of `roust agent`. ROUST_* variables and flags override them.

# A token from `roust cluster init` or `roust token create --join node`. Delete it once this has joined.
# join = "TOKEN"

# Lets jobs run any command, as the agent's user: root, under its unit. Without it the node gets no work.
# raw_exec = true

# name       = "node-1" # by default the host's
# datacenter = "dc1"
# pool       = "default"
# node_class = "large"
# meta       = { rack = "r1" }

# What the node offers to jobs; by default all that it has.
# cpu    = 8000  # MHz
# memory = 15000 # MB

# Where tasks' ports are; by default on the interface with the default route.
# network_interface = "eth0"
# min_dynamic_port  = 20000
# max_dynamic_port  = 32000
# host_network "storage" { cidr = "10.8.0.0/16" }

# What is kept for the host: cpu, memory, disk, cores and reserved_ports.
# reserved { reserved_ports = "22" }

# Anything that can be counted, for tasks to ask for.
# device "licence" { count = 4 }

# Needed only if every server that the node knew has moved.
# servers = ["10.0.0.1:4650"]

# data_dir = "/var/lib/roust/agent"
