job "batch" {
  type = "batch"

  group "plain" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }

  group "partial" {
    reschedule { attempts = 3 }
    restart { mode = "delay" }

    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      restart { delay = "1s" }
    }
  }
}
