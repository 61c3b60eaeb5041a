# promtool test rules alerts_test.yaml
# The job "sound" has a healthy fleet's series, and no alert may fire for it.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sound", instance="a"}', values: 1x60}
      - {series: 'zoneproxy_info{job="sound", instance="a", backend="kafka"}', values: 1x60}
      - {series: 'zoneproxy_last_reload_successful{job="sound", instance="a"}', values: 1x60}
      - {series: 'zoneproxy_brokers{job="sound", zone="use1-az1"}', values: 1x60}
      - {series: 'zoneproxy_rule_blocks{job="sound", zone="use1-az1"}', values: 1x60}
      - {series: 'zoneproxy_rule_blocks{job="sound", zone="use1-az6"}', values: 1x60}
      - {series: 'zoneproxy_traffic_bytes_total{job="sound"}', values: 0+9000000000x60}
      - {series: 'zoneproxy_cross_zone_avoided_bytes_total{job="sound"}', values: 0+3000000000x60}
      - {series: 'zoneproxy_cross_zone_remaining_bytes_total{job="sound", reason="leader_write"}', values: 0+3000000000x60}
      - {series: 'zoneproxy_cross_zone_remaining_bytes_total{job="sound", reason="wrong_zone_proxy"}', values: 0+60000000x60}
      - {series: 'zoneproxy_events_total{job="sound", event="hint"}', values: 0+5x60}
      - {series: 'zoneproxy_findings{job="sound", instance="a", code="unbalanced_zones", severity="warning"}', values: 1x60}
      # A broker restarts.
      - {series: 'zoneproxy_connection_failures_total{job="sound", cause="broker_unreachable"}', values: 0x55 0+100x4}
      - {series: 'up{job="not-a-proxy", instance="x"}', values: 0x60}
      - {series: 'zoneproxy_info{job="warpstream", instance="w", backend="warpstream"}', values: 1x60}
      - {series: 'zoneproxy_brokers{job="warpstream", zone="made-up"}', values: 1x60}
      - {series: 'zoneproxy_rule_blocks{job="warpstream", zone="use1-az1"}', values: 1x60}
      - {series: 'zoneproxy_rule_blocks{job="no-client-yet", zone="use1-az1"}', values: 1x60}

      - {series: 'up{job="broken", instance="b"}', values: 1x20 0x39}
      - {series: 'zoneproxy_info{job="broken", instance="b", backend="kafka"}', values: 1x20}
      - {series: 'zoneproxy_last_reload_successful{job="broken", instance="c"}', values: 0x60}
      - {series: 'zoneproxy_findings{job="broken", instance="c", code="certificate_expiry", severity="warning"}', values: 1x60}
      - {series: 'zoneproxy_brokers{job="broken", zone="use1-az1"}', values: 1x60}
      - {series: 'zoneproxy_rule_blocks{job="broken", zone="us-east-1a"}', values: 1x60}
      - {series: 'zoneproxy_traffic_bytes_total{job="broken"}', values: 0+90000000x60}
      - {series: 'zoneproxy_cross_zone_avoided_bytes_total{job="broken"}', values: 0x60}
      - {series: 'zoneproxy_cross_zone_remaining_bytes_total{job="broken", reason="wrong_zone_proxy"}', values: 0+60000000x60}
      - {series: 'zoneproxy_events_total{job="broken", event="leaderless_refused"}', values: 0x30 1x29}
      - {series: 'zoneproxy_connection_failures_total{job="broken", cause="port_collision"}', values: 0+1x60}
      - {series: 'zoneproxy_connection_failures_total{job="broken", cause="broker_unreachable"}', values: 0+10x60}
    promql_expr_test:
      - expr: count by (job, alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{job="broken", alertname="ZoneproxyNoZoneMatchesARack"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyCostsMoreThanItSaves"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyTrafficNotSteered"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyWrongBackend"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyDown"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyReloadRefused"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyCertificate"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyPortCollision"}', value: 1}
          - {labels: '{job="broken", alertname="ZoneproxyConnectionsFail"}', value: 1}
  # Two replicas each keep 2 bytes a second local, add 0.5, and leave 1 and a further 9 of unknown zone, at a dollar a byte.
  - interval: 1m
    input_series:
      - {series: 'zoneproxy_cross_zone_byte_price_dollars{job="j", instance="a"}', values: 1x60}
      - {series: 'zoneproxy_topic_avoided_bytes_total{job="j", instance="a", topic="t", basis="measured"}', values: 0+120x60}
      - {series: 'zoneproxy_topic_remaining_bytes_total{job="j", instance="a", topic="t", reason="own_requests"}', values: 0+30x60}
      - {series: 'zoneproxy_topic_remaining_bytes_total{job="j", instance="a", topic="t", reason="quiet"}', values: 0+60x60}
      - {series: 'zoneproxy_topic_remaining_bytes_total{job="j", instance="a", topic="t", reason="no_zone"}', values: 0+540x60}
      - {series: 'zoneproxy_cross_zone_byte_price_dollars{job="j", instance="b"}', values: 1x60}
      - {series: 'zoneproxy_topic_avoided_bytes_total{job="j", instance="b", topic="t", basis="measured"}', values: 0+120x60}
      - {series: 'zoneproxy_topic_remaining_bytes_total{job="j", instance="b", topic="t", reason="own_requests"}', values: 0+30x60}
      - {series: 'zoneproxy_topic_remaining_bytes_total{job="j", instance="b", topic="t", reason="quiet"}', values: 0+60x60}
      - {series: 'zoneproxy_topic_remaining_bytes_total{job="j", instance="b", topic="t", reason="no_zone"}', values: 0+540x60}
    promql_expr_test:
      - expr: round(job_topic:zoneproxy_saved_dollars:month / 730 / 3600, 0.5)
        eval_time: 60m
        exp_samples: [{labels: '{job="j", topic="t"}', value: 3}]
      - expr: round(job_topic:zoneproxy_remaining_dollars:month / 730 / 3600, 0.5)
        eval_time: 60m
        exp_samples: [{labels: '{job="j", topic="t"}', value: 3}]
