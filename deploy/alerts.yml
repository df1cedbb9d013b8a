# Alert rules for Prometheus. docs/runbook.md has a section for each.
# They expect the scrape job to be named weir.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.instance }}."
          runbook: docs/runbook.md#weirdown

      - alert: WeirGroupStalled
        expr: >-
          weir_group_backlog_age_seconds > 300
          and increase(weir_group_acked_total[5m]) + increase(weir_group_dead_lettered_total[5m]) == 0
          and delta(weir_group_backlog_age_seconds[5m]) > 270
          unless weir_group_paused == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.group }} of {{ $labels.stream }} has a backlog, and has settled nothing for five minutes."
          runbook: docs/runbook.md#weirgroupstalled

      - alert: WeirGroupBehind
        expr: >-
          weir_group_backlog_age_seconds > 900
          and deriv(weir_group_backlog_age_seconds[10m]) > 0
          unless (weir_group_paused == 1 or increase(weir_group_delivered_total[5m]) == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} of {{ $labels.stream }} is {{ $value | humanizeDuration }} behind, and is not catching up."
          runbook: docs/runbook.md#weirgroupbehind

      - alert: WeirGroupPaused
        expr: weir_group_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} of {{ $labels.stream }} has been paused for an hour."
          runbook: docs/runbook.md#weirgrouppaused

      - alert: WeirEntriesLostUnread
        expr: increase(weir_group_trimmed_unread_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Entries of {{ $labels.stream }} were removed before group {{ $labels.group }} read them."
          runbook: docs/runbook.md#weirentrieslostunread

      - alert: WeirDeadLetters
        expr: increase(weir_group_dead_lettered_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} of {{ $labels.stream }} has moved entries to its dead-letter stream."
          runbook: docs/runbook.md#weirdeadletters

      - alert: WeirDeadLettersRefused
        expr: weir_group_given_up > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The dead-letter stream does not take what group {{ $labels.group }} of {{ $labels.stream }} has given up."
          runbook: docs/runbook.md#weirdeadlettersrefused

      - alert: WeirEntriesAbandoned
        expr: delta(weir_group_abandoned[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} of {{ $labels.stream }} has given up entries, and has no dead-letter stream."
          runbook: docs/runbook.md#weirentriesabandoned

      - alert: WeirDiskFull
        expr: weir_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new entries for lack of disk space."
          runbook: docs/runbook.md#weirdiskfull

      - alert: WeirDiskFilling
        expr: predict_linear(weir_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, the disk of {{ $labels.instance }} is full within four hours."
          runbook: docs/runbook.md#weirdiskfilling

      - alert: WeirSlowSyncs
        expr: rate(weir_sync_duration_seconds_sum[5m]) / rate(weir_sync_duration_seconds_count[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizeDuration }} to sync its log."
          runbook: docs/runbook.md#weirslowsyncs

      - alert: WeirClientsDropped
        expr: increase(weir_client_memory_drops_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has disconnected clients at max_client_memory."
          runbook: docs/runbook.md#weirclientsdropped

      - alert: WeirMemoryFull
        expr: increase(weir_memory_refusals_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has refused requests at {{ $labels.limit }}."
          runbook: docs/runbook.md#weirmemoryfull

      - alert: WeirMemoryNearlyFull
        expr: weir_memory_used_bytes / weir_memory_limit_bytes >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of {{ $labels.limit }}."
          runbook: docs/runbook.md#weirmemorynearlyfull

      - alert: WeirBridgeDown
        expr: weir_bridge_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Bridge {{ $labels.bridge }} is not connected."
          runbook: docs/runbook.md#weirbridgedown

      - alert: WeirBridgeLosingMessages
        expr: increase(weir_bridge_gaps_total[10m]) > 0 or increase(weir_bridge_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Bridge {{ $labels.bridge }} has missed or dropped messages of {{ $labels.stream }}."
          runbook: docs/runbook.md#weirbridgelosingmessages

      - alert: WeirNoLeader
        expr: weir_cluster_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows of no leader, and serves no clients."
          runbook: docs/runbook.md#weirnoleader

      - alert: WeirMemberUnreachable
        expr: weir_cluster_member_reachable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader cannot reach node {{ $labels.member }}."
          runbook: docs/runbook.md#weirmemberunreachable

      - alert: WeirMemberBehind
        expr: weir_cluster_member_lag_seconds > 60 and weir_cluster_member_reachable == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.member }} is {{ $value | humanizeDuration }} behind the leader."
          runbook: docs/runbook.md#weirmemberbehind
