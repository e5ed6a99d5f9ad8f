# A service with a dynamic port, on Linux nodes, and never twice on one.
#
#   roust job run examples/files.nomad.hcl
#   roust alloc status 'files[0]'                         # its address, and why it has its node
#   roust job plan --var count=5 examples/files.nomad.hcl # why three nodes cannot take five

variable "count" {
  type    = number
  default = 2
}

job "files" {
  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  affinity {
    attribute = "${node.unique.name}"
    operator  = "regexp"
    value     = "-[23]$"
  }

  update {
    min_healthy_time = "1s"
  }

  group "http" {
    count = var.count

    constraint {
      distinct_hosts = true
    }

    network {
      port "http" {}
    }

    task "serve" {
      driver = "raw_exec"

      config {
        command = "python3"
        args    = ["-m", "http.server", "--bind", "${NOMAD_IP_http}", "--directory", "local", "${NOMAD_PORT_http}"]
      }

      resources {
        cpu        = 100
        memory     = 64
        memory_max = 128
      }
    }
  }
}
