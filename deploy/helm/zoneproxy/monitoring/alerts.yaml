# Prometheus alert and recording rules. They take each scrape job for the proxies of one Kafka cluster.
# docs/troubleshooting.md says what to do about each.
groups:
  - name: zoneproxy-cost
    rules:
      - alert: ZoneproxyNoZoneMatchesARack
        expr: |
          count by (job) (zoneproxy_rule_blocks)
          and on (job) zoneproxy_brokers
          unless on (job) (zoneproxy_rule_blocks and on (job, zone) zoneproxy_brokers)
          unless on (job) zoneproxy_info{backend=~"warpstream|bufstream"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: no zone in the rules is a broker's rack, so the rules steer nobody"
          description: Zone names and zone ids are often mixed up. `zoneproxy check` says which alias is missing.

      - alert: ZoneproxyCostsMoreThanItSaves
        # The floor of 100 kB/s is about $5 a month.
        expr: |
          sum by (job) (rate(zoneproxy_cross_zone_remaining_bytes_total{reason=~"wrong_zone_proxy|own_requests"}[15m]))
          - sum by (job) (rate(zoneproxy_cross_zone_avoided_bytes_total[15m])) > 100e3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the proxies add {{ $value | humanize1024 }}B/s of cross-zone traffic"
          description: Clients use proxies in other zones. Run proxies in every zone, and advertise each zone its own.

      - alert: ZoneproxyTrafficNotSteered
        expr: |
          (
            sum by (job, reason) (rate(zoneproxy_cross_zone_remaining_bytes_total{reason=~"no_zone|no_broker_in_zone|wrong_zone_proxy"}[15m])) > 100e3
          )
          / on (job) group_left sum by (job) (rate(zoneproxy_traffic_bytes_total[15m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanizePercentage }} of traffic crosses zones for the reason {{ $labels.reason }}"
          description: The status page of a proxy names the clients and the remedy.

      - alert: ZoneproxyWrongBackend
        expr: sum by (job) (increase(zoneproxy_events_total{event="leaderless_refused"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: a topic that is declared leaderless has leaders"
          description: The proxy has stopped rewriting its leaders. Correct --backend or --leaderless-topics.

  - name: zoneproxy-health
    rules:
      - alert: ZoneproxyDown
        expr: up == 0 and on (job, instance) last_over_time(zoneproxy_info[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} does not answer scrapes"
          description: Its clients are cut off, or use the proxies of another zone.

      - alert: ZoneproxyReloadRefused
        expr: zoneproxy_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} refused new settings or certificates and runs on the old ones"
          description: It would not start with them either. Its log and status page give the file and line.

      - alert: ZoneproxyCertificate
        expr: zoneproxy_findings{code=~"certificate_expiry|certificate_names"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the certificate of {{ $labels.instance }} has the finding {{ $labels.code }}"
          description: It is about to expire, or lacks a name that clients are told to dial. The proxy's log gives the date or the names.

      - alert: ZoneproxyPortCollision
        expr: sum by (job) (increase(zoneproxy_connection_failures_total{cause="port_collision"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: a broker has no port at the proxy, so clients cannot reach it"
          description: "`zoneproxy check` gives a --broker-ports range with room for all."

      - alert: ZoneproxyConnectionsFail
        # Long enough for a broker to restart.
        expr: |
          sum by (job, cause) (rate(zoneproxy_connection_failures_total{cause=~"broker_unreachable|sasl|connection_limit|accept|frame_limit|decode_limit|bad_response"}[5m])) > 0.01
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: connections keep failing with the cause {{ $labels.cause }}"
          description: The proxy's log names the client and the broker.

  # A month of 730 hours at the rate of the last one. They have series only with --count-by.
  - name: zoneproxy-bill
    rules:
      - record: job_topic:zoneproxy_remaining_dollars:month
        expr: 730 * 3600 * sum by (job, topic) (rate(zoneproxy_topic_remaining_bytes_total{reason!="no_zone"}[1h]) * on (job, instance) group_left last_over_time(zoneproxy_cross_zone_byte_price_dollars[1h]))
      - record: job_topic:zoneproxy_saved_dollars:month
        expr: |
          730 * 3600 * sum by (job, topic) (
            (rate(zoneproxy_topic_avoided_bytes_total[1h]) or -rate(zoneproxy_topic_remaining_bytes_total{reason=~"wrong_zone_proxy|own_requests"}[1h]))
            * on (job, instance) group_left last_over_time(zoneproxy_cross_zone_byte_price_dollars[1h])
          )
      - record: job_group:zoneproxy_remaining_dollars:month
        expr: 730 * 3600 * sum by (job, group) (rate(zoneproxy_group_remaining_bytes_total{reason!="no_zone"}[1h]) * on (job, instance) group_left last_over_time(zoneproxy_cross_zone_byte_price_dollars[1h]))
      - record: job_group:zoneproxy_saved_dollars:month
        expr: |
          730 * 3600 * sum by (job, group) (
            (rate(zoneproxy_group_avoided_bytes_total[1h]) or -rate(zoneproxy_group_remaining_bytes_total{reason=~"wrong_zone_proxy|own_requests"}[1h]))
            * on (job, instance) group_left last_over_time(zoneproxy_cross_zone_byte_price_dollars[1h])
          )
      - record: job_user:zoneproxy_remaining_dollars:month
        expr: 730 * 3600 * sum by (job, user) (rate(zoneproxy_user_remaining_bytes_total{reason!="no_zone"}[1h]) * on (job, instance) group_left last_over_time(zoneproxy_cross_zone_byte_price_dollars[1h]))
      - record: job_user:zoneproxy_saved_dollars:month
        expr: |
          730 * 3600 * sum by (job, user) (
            (rate(zoneproxy_user_avoided_bytes_total[1h]) or -rate(zoneproxy_user_remaining_bytes_total{reason=~"wrong_zone_proxy|own_requests"}[1h]))
            * on (job, instance) group_left last_over_time(zoneproxy_cross_zone_byte_price_dollars[1h])
          )
