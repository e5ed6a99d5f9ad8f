# A parameterized job. Each dispatch counts the lines of its payload that hold a word.
#
#   roust job run examples/count.nomad.hcl
#   roust job dispatch --meta word=roust count README.md
#   roust job status count

job "count" {
  type = "batch"

  parameterized {
    payload       = "required"
    meta_required = ["word"]
  }

  group "lines" {
    task "grep" {
      driver = "raw_exec"

      dispatch_payload {
        file = "input"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "grep -F -- \"$NOMAD_META_word\" local/input | wc -l"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
