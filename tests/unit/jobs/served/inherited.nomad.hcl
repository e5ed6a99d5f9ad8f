job "Inherited policies" {
  id          = "inherited"
  priority    = 70
  datacenters = ["east-*", "west"]
  meta { owner = "ops" }
  reschedule { delay = "7s" }
  migrate { max_parallel = 2 }
  update {
    max_parallel     = 3
    min_healthy_time = "1.5s"
    stagger          = "9s"
    canary           = 0
    auto_revert      = false
  }

  group "overrides" {
    count = 4
    meta { tier = "front" }
    ephemeral_disk { size = 500 }
    reschedule { max_delay = "2h" }
    migrate { health_check = "task_states" }
    update { healthy_deadline = "2m" }
    restart { attempts = 5 }
    disconnect {
      lost_after = "1h"
      replace    = false
      reconcile  = "keep_original"
    }

    task "overrides" {
      driver       = "raw_exec"
      kill_signal  = "SIGTERM"
      kill_timeout = "20s"
      restart { mode = "delay" }
      env { PORT = 80 }
      meta { role = "main" }
      config {
        command  = "/bin/sleep"
        args     = ["5"]
        work_dir = "/tmp"
      }
      resources {
        cpu    = 250
        memory = 64
      }
      logs {
        max_files     = 3
        max_file_size = 5
        disabled      = true
      }
    }

    task "inherits" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }

  group "inherits" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
