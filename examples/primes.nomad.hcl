# A batch job. Each alloc counts the primes in its own share of the numbers.
#
#   roust job run --wait examples/primes.nomad.hcl
#   roust alloc logs 'primes[0]'

variable "shares" {
  type    = number
  default = 4
}

job "primes" {
  type = "batch"

  group "shares" {
    count = var.shares

    task "count" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-EOF
          first=$((NOMAD_ALLOC_INDEX * 100000 + 1))
          last=$((first + 99999))
          echo "$(seq $first $last | factor | grep -c ': [0-9]*$') primes from $first to $last"
        EOF
        ]
      }

      resources {
        cpu    = 200
        memory = 32
      }
    }
  }
}
