# Every field that Nomad and the model share, none at its default. It is not a valid job.
job "label" {
  id          = "every-field"
  name        = "Every field"
  namespace   = "prod"
  region      = "north"
  type        = "system"
  priority    = 70
  datacenters = ["east-*", "west"]
  node_pool   = "edge"
  all_at_once = true
  meta {
    owner = "ops"
  }
  constraint {
    attribute = "${attr.kernel.name}"
    operator  = "!="
    value     = "darwin"
  }
  affinity {
    attribute = "${meta.cores}"
    operator  = ">"
    value     = 8
    weight    = -40
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 80
    target "west" {
      percent = 30
    }
  }
  periodic {
    cron             = "@daily"
    crons            = ["0 1 * * *", "0 13 * * *"]
    time_zone        = "Europe/Lisbon"
    prohibit_overlap = true
    enabled          = false
  }
  parameterized {
    payload       = "required"
    meta_required = ["input"]
    meta_optional = ["quality"]
  }
  reschedule {
    attempts       = 4
    interval       = "2h"
    delay          = "10s"
    delay_function = "fibonacci"
    max_delay      = "10m"
    unlimited      = false
  }
  update {
    max_parallel      = 3
    health_check      = "task_states"
    min_healthy_time  = "1.5s"
    healthy_deadline  = "2m"
    stagger           = "7s"
    progress_deadline = "1h"
    canary            = 2
    auto_promote      = true
    auto_revert       = true
  }
  migrate {
    max_parallel     = 2
    health_check     = "task_states"
    min_healthy_time = "3s"
    healthy_deadline = "4m"
  }

  group "web" {
    count                        = 3
    shutdown_delay               = "4s"
    max_client_disconnect        = "1h"
    stop_after_client_disconnect = "2h"
    prevent_reschedule_on_lost   = true
    meta = { "tier.name" = "front" }
    constraint { distinct_hosts = true }
    affinity { version = ">= 6" }
    spread { attribute = "${meta.rack}" }
    reschedule { attempts = 5 }
    update { canary = 1 }
    migrate { max_parallel = 3 }
    restart {
      attempts         = 5
      interval         = "10m"
      delay            = "20s"
      mode             = "delay"
      render_templates = true
    }
    disconnect {
      lost_after           = "1h"
      stop_on_client_after = "30s"
      replace              = false
      reconcile            = "keep_original"
    }
    ephemeral_disk {
      size    = 500
      sticky  = true
      migrate = true
    }
    consul {
      namespace = "shop"
      cluster   = "other"
      partition = "blue"
    }
    scaling {
      enabled = false
      min     = 1
      max     = 9
      policy {
        cooldown = "1m"
        check "load" {
          strategy "target-value" { target = 0.5 }
        }
      }
    }
    volume "data" {
      type            = "csi"
      source          = "shared"
      read_only       = true
      per_alloc       = true
      sticky          = true
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }
    network {
      mode     = "bridge"
      hostname = "web"
      mbits    = 10
      port "http" { to = 80 }
      port "admin" {
        static           = 9000
        host_network     = "private"
        ignore_collision = true
      }
      port "metrics" { static = 0 }
      dns {
        servers  = ["192.0.2.53"]
        searches = ["example.org"]
        options  = ["ndots:2"]
      }
    }
    service {
      name                = "web"
      provider            = "nomad"
      port                = "http"
      address             = "web.example.org"
      address_mode        = "host"
      task                = "server"
      tags                = ["live"]
      canary_tags         = ["canary"]
      on_update           = "ignore"
      cluster             = "other"
      kind                = "api-gateway"
      enable_tag_override = true
      meta { version = 2 }
      canary_meta { version = 3 }
      tagged_addresses { wan = "192.0.2.1" }
      check_restart {
        limit           = 3
        grace           = "1m"
        ignore_warnings = true
      }
      check {
        name                     = "alive"
        type                     = "http"
        interval                 = "10s"
        timeout                  = "2s"
        port                     = 8080
        address_mode             = "alloc"
        protocol                 = "https"
        method                   = "POST"
        path                     = "/health"
        body                     = "{}"
        tls_server_name          = "web.example.org"
        tls_skip_verify          = true
        command                  = "/bin/check"
        args                     = ["-q", 1]
        task                     = "server"
        initial_status           = "passing"
        success_before_passing   = 2
        failures_before_warning  = 3
        failures_before_critical = 4
        on_update                = "ignore_warnings"
        notes                    = "Asks the server"
        advertise                = "web"
        expose                   = true
        grpc_service             = "Health"
        grpc_use_tls             = true
        header { Accept = ["text/plain", "text/html"] }
        check_restart { limit = 1 }
      }
    }

    task "server" {
      driver         = "docker"
      user           = "www"
      leader         = true
      kind           = "connect-proxy:web"
      kill_signal    = "SIGTERM"
      kill_timeout   = "1m30s"
      shutdown_delay = "250ms"
      config { image = "web:1" }
      env { PORT = 80 }
      meta { role = true }
      constraint { semver = "~> 1.2" }
      affinity { set_contains_any = "a,b" }
      service { port = "http" }
      restart { attempts = 1 }
      consul { cluster = "other" }
      dispatch_payload { file = "input.json" }
      scaling "mem" { max = 512 }
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }
      logs {
        max_files     = 3
        max_file_size = 5
        disabled      = true
        enabled       = false
      }
      resources {
        cpu        = 250
        memory     = 64
        memory_max = 128
        cores      = 2
        disk       = 100
        iops       = 5
        secrets    = 2
        network {
          port "old" {}
        }
        device "vendor/gpu" {
          count = 2
          constraint {
            attribute = "${device.attr.memory}"
            operator  = ">="
            value     = "4 GiB"
          }
          affinity {
            attribute = "${device.model}"
            value     = "large"
          }
        }
      }
      artifact {
        source      = "https://example.org/site.tar.gz"
        destination = "local/site"
        mode        = "dir"
        insecure    = true
        chown       = true
        options { checksum = "sha256:00" }
        headers { Accept = "*/*" }
      }
      template {
        data                 = "[[ env \"PORT\" ]]"
        source               = "local/site/conf.tpl"
        destination          = "local/conf"
        env                  = true
        perms                = 0600
        uid                  = 0
        gid                  = 33
        left_delimiter       = "[["
        right_delimiter      = "]]"
        error_on_missing_key = true
        change_mode          = "script"
        change_signal        = "SIGHUP"
        once                 = true
        splay                = "0s"
        vault_grace          = "15s"
        change_script {
          command       = "/bin/reload"
          args          = ["now"]
          timeout       = "9s"
          fail_on_error = true
        }
        wait {
          min = "1s"
          max = "2s"
        }
      }
      volume_mount {
        volume           = "data"
        destination      = "/srv"
        read_only        = true
        propagation_mode = "host-to-task"
        selinux_label    = "Z"
      }
      vault {
        role                   = "web"
        cluster                = "other"
        namespace              = "shop"
        policies               = ["read"]
        env                    = false
        disable_file           = true
        change_mode            = "signal"
        change_signal          = "SIGUSR1"
        allow_token_expiration = true
      }
      identity { env = true }
      identity {
        name          = "other"
        aud           = ["example.org"]
        file          = true
        filepath      = "local/token"
        change_mode   = "signal"
        change_signal = "SIGHUP"
        service_name  = "web"
        ttl           = "1h"
      }
      csi_plugin {
        id                     = "nfs"
        type                   = "node"
        mount_dir              = "/plugin"
        stage_publish_base_dir = "/stage"
        health_timeout         = "1m"
      }
    }
  }
}
