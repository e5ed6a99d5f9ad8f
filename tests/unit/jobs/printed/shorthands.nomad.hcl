job "shorthands" {
  id = "its-id"
  vault { role = "of the job" }
  periodic { crons = ["@hourly"] }

  constraint { distinct_hosts = true }
  constraint { distinct_hosts = false }
  constraint { operator = "distinct_hosts" }
  constraint {
    distinct_property = "${meta.rack}"
    value             = 2
  }
  constraint {
    attribute = "${node.class}"
    regexp    = "^large"
  }
  constraint {
    operator = "!="
    value    = "overridden"
    version  = ">= 2"
  }
  constraint {
    regexp = "wins"
    semver = ">= 2"
  }
  constraint { semver = ">= 2" }
  constraint { set_contains = "a,b" }
  constraint { operator = "" }
  affinity { regexp = "^large" }
  affinity { version = ">= 2" }
  affinity { semver = ">= 2" }
  affinity { set_contains = "a,b" }
  affinity { set_contains_all = "a,b" }
  affinity { set_contains_any = "a,b" }

  group "first" {
    vault { role = "of the group" }
    task "inherits" {}
    task "has-its-own" {
      vault { env = false }
      identity { name = "only-named" }
    }
  }
  task "outside" {}
  group "second" {
    task "inherits" {
      identity { name = "default" }
    }
  }
}
