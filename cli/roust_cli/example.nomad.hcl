# Run it:     roust job run example.nomad.hcl
# Watch it:   roust alloc logs -f 'example[0]'
# Change it:  roust job run --var greeting=Ahoy example.nomad.hcl
# Stop it:    roust job stop example

variable "greeting" {
  default = "Hello"
}

job "example" {
  # A service is kept running. A "batch" job runs until it succeeds.
  type = "service"

  # A new version replaces one alloc at a time, each once the last has run for two seconds.
  update {
    max_parallel     = 1
    min_healthy_time = "2s"
  }

  # The tasks of a group run together on one node. Each copy of the group is an alloc.
  group "greeters" {
    count = 2

    task "greet" {
      # raw_exec runs a plain process, with no isolation.
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while true; do echo \"$MESSAGE\"; sleep 2; done"]
      }

      env {
        MESSAGE = "${var.greeting} from ${NOMAD_ALLOC_NAME} on ${node.unique.name}"
      }

      resources {
        cpu    = 50 # MHz
        memory = 32 # MB
      }
    }
  }
}
