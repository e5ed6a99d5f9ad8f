# An HTTP service on loopback. Alloc N listens on base_port + N, and its page says where it runs.
#
#   roust job run examples/web.nomad.hcl
#   python3 -c 'from urllib.request import urlopen; print(urlopen("http://127.0.0.1:8000").read())'

variable "base_port" {
  type    = number
  default = 8000
}

variable "python" {
  description = "The interpreter. Tasks search only the system's folders for it."
  default     = "python3"
}

job "web" {
  update {
    min_healthy_time = "2s"
  }

  migrate {
    min_healthy_time = "3s"
  }

  group "http" {
    count = 3

    task "server" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-EOF
          cd "$NOMAD_TASK_DIR"
          echo "$NOMAD_ALLOC_NAME on ${node.unique.name}" > index.html
          exec "${var.python}" -u -m http.server --bind 127.0.0.1 $((${var.base_port} + NOMAD_ALLOC_INDEX))
        EOF
        ]
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
