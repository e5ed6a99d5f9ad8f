# A system job. It runs on every node, and on each that joins later.
#
#   roust job run examples/load.nomad.hcl
#   roust alloc logs --job load

job "load" {
  type = "system"

  update {
    min_healthy_time = "1s"
  }

  group "watch" {
    task "print" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while sleep 5; do echo ${node.unique.name} $(cat /proc/loadavg); done"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
