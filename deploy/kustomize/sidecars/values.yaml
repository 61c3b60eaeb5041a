# The chart's values from which kustomization.yaml is written. Replace the image, the brokers and the rules.
image:
  repository: registry.example.com/zoneproxy
gateways:
  enabled: false
sidecars:
  config:
    # Before Kubernetes 1.35 a pod is not told its zone, so its address must give it. "zoneproxy rules" writes these.
    cidr-blocks:
      use1-az1: [10.1.0.0/16]
      use1-az2: [10.2.0.0/16]
      use1-az3: [10.3.0.0/16]
  clusters:
    orders:
      port: 19000
      bootstrapVariable: KAFKA_BOOTSTRAP_SERVERS
      config:
        upstream: [broker-1.internal:9092, broker-2.internal:9092]
