# Settings of `roust server` and `roust cluster init`. ROUST_* variables and flags override them.

# A token from `roust cluster init` or `roust token create --join server`. Delete it once this has joined.
# join = "TOKEN"

# These three are fixed when the server founds or joins a cluster.
# name    = "server-1" # by default the host's
# address = "10.0.0.1" # by default its own address on the route to the cluster; the first server must give it
# port    = 4650       # it uses the next one too

# Nomad's HTTP API; port 0 serves none. Without TLS, tokens cross the network in the clear.
# http_port = 4646
# http_tls  = true

# bind = "10.0.0.1" # by default it listens on every address

# For another folder, make it the user roust's, and add it to the unit's ReadWritePaths.
# data_dir = "/var/lib/roust/server"
