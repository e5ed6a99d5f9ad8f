# What each block holds when nothing is written in it.
job "empty-blocks" {
  constraint {}
  affinity {}
  spread {
    target "a" {}
  }
  update {}
  migrate {}
  reschedule {}
  periodic {}
  parameterized {}
  group "bare" {}
  group "g" {
    restart {}
    ephemeral_disk {}
    disconnect {}
    consul {}
    scaling { max = 3 }
    volume "v" {}
    network {}
    network {
      dns {}
      port "a" {}
    }
    service {
      check_restart {}
      check {}
    }
    task "bare" {}
    task "t" {
      config {}
      env {}
      meta {}
      artifact {}
      csi_plugin {}
      dispatch_payload {}
      identity {}
      lifecycle { hook = "poststop" }
      logs {}
      vault {}
      volume_mount {}
      scaling "cpu" {}
      template {
        wait {}
        change_script {}
      }
      resources {
        device "d" {}
      }
    }
  }
}
