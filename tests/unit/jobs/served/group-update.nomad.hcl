job "group-update" {
  group "g" {
    update { max_parallel = 4 }
    disconnect { stop_on_client_after = "1m" }

    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }

  group "plain" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
