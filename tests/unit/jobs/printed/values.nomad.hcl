# Conversions, nulls, and a config, which has no schema to convert by.
job "values" {
  priority    = "60"
  type        = null
  region      = ""
  datacenters = []
  meta        = { "a.b" = 1.50, c = true }

  group "g" {
    count = 0
    restart {
      delay    = 2000000000
      interval = "1h0m0.000000001s"
    }
    ephemeral_disk { sticky = "true" }

    task "t" {
      driver       = "java"
      kill_signal  = ""
      kill_timeout = "0"
      env = {}
      template {
        destination = "local/x"
        change_mode = null
        perms       = ""
      }
      config {
        nothing  = null
        numbers  = [1, -2, 2.5, 1e3, 100000000000000000000000]
        no_items = []
        no_keys  = {}
        map      = { inner = { a = 1 }, list = [{ b = true }], none = null }
        lists    = [[{ a = { b = "c" } }], null]
        block { map = { a = 1 } }
        block { none = null }
        block {}
        labelled "one" "two" { a = 1 }
        labelled "one" "three" { a = 2 }
        outer {
          inner { a = 1 }
        }
      }
    }
  }
}
