# A periodic job. It launches a child at 06:30 on each working day in Lisbon.
#
#   roust job run examples/report.nomad.hcl
#   roust job periodic force report
#   roust job status report

job "report" {
  type = "batch"

  periodic {
    crons            = ["30 6 * * MON-FRI"]
    time_zone        = "Europe/Lisbon"
    prohibit_overlap = true
  }

  group "disks" {
    task "measure" {
      driver = "raw_exec"

      config {
        command = "df"
        args    = ["-h", "."]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
