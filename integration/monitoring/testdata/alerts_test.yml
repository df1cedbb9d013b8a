# Cases for `promtool test rules`. Each lists all the alerts that are firing at its end.
rule_files: [../../../deploy/alerts.yml]
tests:
  - name: groups; a healthy one, and one that drains an old backlog, raise nothing
    interval: 1m
    input_series:
      - {series: 'weir_group_backlog_age_seconds{group="healthy"}', values: 1+0x80}
      - {series: 'weir_group_acked_total{group="healthy"}', values: 0+500x80}
      - {series: 'weir_group_delivered_total{group="healthy"}', values: 0+500x80}
      - {series: 'weir_group_dead_lettered_total{group="healthy"}', values: 0+0x80}
      - {series: 'weir_group_paused{group="healthy"}', values: 0+0x80}
      - {series: 'weir_group_backlog_age_seconds{group="draining"}', values: 9000-60x80}
      - {series: 'weir_group_acked_total{group="draining"}', values: 0+500x80}
      - {series: 'weir_group_delivered_total{group="draining"}', values: 0+500x80}
      - {series: 'weir_group_dead_lettered_total{group="draining"}', values: 0+0x80}
      - {series: 'weir_group_paused{group="draining"}', values: 0+0x80}
      - {series: 'weir_group_backlog_age_seconds{group="dead"}', values: 0+60x80}
      - {series: 'weir_group_acked_total{group="dead"}', values: 7+0x80}
      - {series: 'weir_group_delivered_total{group="dead"}', values: 7+0x80}
      - {series: 'weir_group_dead_lettered_total{group="dead"}', values: 0+0x80}
      - {series: 'weir_group_paused{group="dead"}', values: 0+0x80}
      - {series: 'weir_group_backlog_age_seconds{group="slow"}', values: 0+30x80}
      - {series: 'weir_group_acked_total{group="slow"}', values: 0+500x80}
      - {series: 'weir_group_delivered_total{group="slow"}', values: 0+500x80}
      - {series: 'weir_group_dead_lettered_total{group="slow"}', values: 0+0x80}
      - {series: 'weir_group_paused{group="slow"}', values: 0+0x80}
      - {series: 'weir_group_backlog_age_seconds{group="paused"}', values: 0+60x80}
      - {series: 'weir_group_acked_total{group="paused"}', values: 7+0x80}
      - {series: 'weir_group_delivered_total{group="paused"}', values: 7+0x80}
      - {series: 'weir_group_dead_lettered_total{group="paused"}', values: 0+0x80}
      - {series: 'weir_group_paused{group="paused"}', values: 1+0x80}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="WeirGroupStalled", group="dead"}', value: 1}
          - {labels: '{alertname="WeirGroupBehind", group="slow"}', value: 1}
          - {labels: '{alertname="WeirGroupPaused", group="paused"}', value: 1}
  - name: losses and failures, but not old ones
    interval: 1m
    input_series:
      - {series: 'weir_group_trimmed_unread_total{group="old"}', values: 9+0x30}
      - {series: 'weir_group_trimmed_unread_total{group="new"}', values: 0+0x25 1+0x5}
      - {series: 'weir_group_dead_lettered_total{group="old"}', values: 9+0x30}
      - {series: 'weir_group_dead_lettered_total{group="new"}', values: 0+0x25 1+0x5}
      - {series: 'weir_group_abandoned{group="old"}', values: 9+0x30}
      - {series: 'weir_group_abandoned{group="new"}', values: 0+0x25 1+0x5}
      - {series: 'weir_group_given_up{group="new"}', values: 1+0x30}
      - {series: 'weir_group_given_up{group="brief"}', values: 0+0x28 1 1}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WeirEntriesLostUnread", group="new"}', value: 1}
          - {labels: '{alertname="WeirDeadLetters", group="new"}', value: 1}
          - {labels: '{alertname="WeirEntriesAbandoned", group="new"}', value: 1}
          - {labels: '{alertname="WeirDeadLettersRefused", group="new"}', value: 1}
  - name: nodes
    interval: 1m
    input_series:
      - {series: 'up{job="weir", instance="bad"}', values: 0+0x30}
      - {series: 'up{job="weir", instance="good"}', values: 1+0x30}
      - {series: 'weir_disk_full{instance="bad"}', values: 1+0x30}
      - {series: 'weir_disk_full{instance="good"}', values: 0+0x30}
      - {series: 'weir_disk_free_bytes{instance="bad"}', values: 1000-10x30}
      - {series: 'weir_disk_free_bytes{instance="good"}', values: 1000-1x30}
      - {series: 'weir_sync_duration_seconds_sum{instance="bad"}', values: 0+20x30}
      - {series: 'weir_sync_duration_seconds_sum{instance="good"}', values: 0+1x30}
      - {series: 'weir_sync_duration_seconds_count{instance="bad"}', values: 0+100x30}
      - {series: 'weir_sync_duration_seconds_count{instance="good"}', values: 0+100x30}
      - {series: 'weir_client_memory_drops_total{instance="bad"}', values: 0+1x30}
      - {series: 'weir_client_memory_drops_total{instance="good"}', values: 5+0x30}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WeirDown", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirDiskFull", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirDiskFilling", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirSlowSyncs", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirClientsDropped", instance="bad"}', value: 1}
  - name: limits on memory; a brief peak and old refusals raise nothing
    interval: 1m
    input_series:
      - {series: 'weir_memory_used_bytes{limit="max_value_memory"}', values: 95+0x30}
      - {series: 'weir_memory_limit_bytes{limit="max_value_memory"}', values: 100+0x30}
      - {series: 'weir_memory_refusals_total{limit="max_value_memory"}', values: 0+0x25 1+0x5}
      - {series: 'weir_memory_used_bytes{limit="max_index_memory"}', values: 800+0x28 950 950}
      - {series: 'weir_memory_limit_bytes{limit="max_index_memory"}', values: 1000+0x30}
      - {series: 'weir_memory_refusals_total{limit="max_index_memory"}', values: 9+0x30}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WeirMemoryFull", limit="max_value_memory"}', value: 1}
          - {labels: '{alertname="WeirMemoryNearlyFull", limit="max_value_memory"}', value: 1}
  - name: bridges and clusters; a short election raises nothing
    interval: 1m
    input_series:
      - {series: 'weir_bridge_connected{instance="bad"}', values: 0+0x30}
      - {series: 'weir_bridge_connected{instance="good"}', values: 1+0x28 0 0}
      - {series: 'weir_bridge_gaps_total{instance="bad"}', values: 0+1x30}
      - {series: 'weir_bridge_dropped_total{instance="bad"}', values: 0+0x30}
      - {series: 'weir_bridge_dropped_total{instance="dropping"}', values: 0+1x30}
      - {series: 'weir_cluster_has_leader{instance="bad"}', values: 0+0x30}
      - {series: 'weir_cluster_has_leader{instance="good"}', values: 1+0x29 0}
      - {series: 'weir_cluster_member_reachable{member="down"}', values: 0+0x30}
      - {series: 'weir_cluster_member_lag_seconds{member="down"}', values: 0+60x30}
      - {series: 'weir_cluster_member_reachable{member="slow"}', values: 1+0x30}
      - {series: 'weir_cluster_member_lag_seconds{member="slow"}', values: 90+0x30}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WeirBridgeDown", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirBridgeLosingMessages", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirBridgeLosingMessages", instance="dropping"}', value: 1}
          - {labels: '{alertname="WeirNoLeader", instance="bad"}', value: 1}
          - {labels: '{alertname="WeirMemberUnreachable", member="down"}', value: 1}
          - {labels: '{alertname="WeirMemberBehind", member="slow"}', value: 1}
