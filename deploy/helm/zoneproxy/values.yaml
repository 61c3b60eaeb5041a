# docs/kubernetes.md shows these in use.

image:
  # Required: where you pushed the image.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:0a1b... It wins over the tag.
  digest: ""
  pullSecrets: []

gateways:
  # Off for a release with only sidecars or monitoring. All values from here to "podMonitor" are the gateways'.
  enabled: true

# Required: the topology.kubernetes.io/zone of every zone in which clients run.
zones: []
replicasPerZone: 2

# Scales each zone by itself, in place of replicasPerZone.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70
  # Each pod that goes makes its clients reconnect, so they go slowly.
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 300}]

rollout:
  # An upgrade replaces one zone's pods at a time, and goes no further than a zone that fails. A Job sees to that.
  zonesInTurn: false
  # The Job's image. Its entry point must be kubectl. Default: Kubernetes' own, of the cluster's minor version.
  kubectlImage: ""
  # Refuse an upgrade in a namespace where the AWS Load Balancer Controller would add no readiness gates.
  requireReadinessGates: false

# The proxy's settings, as in docs/configuration.md. Running pods reload those that can be reloaded,
# and a change to any other replaces the pods.
config:
  # Required.
  upstream: []
  mode: steer
  # A consumer that failed over to another zone tries its own again after this long.
  send-home-after: 10m
  # Needed if the brokers' racks are not named like the zones above.
  # zone-alias: {us-east-1a: use1-az4}

# A broker's port is first plus its node id modulo the count of ports, or a free one if that is taken.
brokerPorts:
  first: 19000
  last: 19046

# After SIGTERM a pod serves on for the delay, while new connections stop coming, and then drains.
shutdownDelaySeconds: 10
drainTimeoutSeconds: 30

clusterDomain: cluster.local

service:
  # LoadBalancer needs config.advertise: see values-nlb.yaml and values-gke.yaml.
  type: ClusterIP
  annotations: {}
  loadBalancerClass: ""
  loadBalancerSourceRanges: []
  allocateLoadBalancerNodePorts: true

serviceAccount:
  # Such as eks.amazonaws.com/role-arn, for AWS_MSK_IAM.
  annotations: {}

# Secrets to mount, each at /etc/zoneproxy-secrets/NAME, for the settings that name a file.
secrets: []
env: []
extraVolumes: []
extraVolumeMounts: []

# No CPU limit: throttling would add its pauses to every request.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""

# TLS from clients, with a certificate from cert-manager for every name that the proxy advertises.
certificate:
  enabled: false
  # Required, such as {name: internal-ca, kind: ClusterIssuer}.
  issuerRef: {}
  # Other names that clients bootstrap from.
  dnsNames: []
  # Spells out the {id} in config.advertise. Without it, a wildcard stands for the name's first label.
  brokerIds: []
  # Default: cert-manager's.
  duration: ""
  renewBefore: ""

networkPolicy:
  enabled: false
  # Who may reach Kafka's ports, and who the HTTP port, as NetworkPolicy peers. An empty list is nobody.
  clients: [{namespaceSelector: {}}]
  http: [{namespaceSelector: {}}]
  # NetworkPolicy egress rules, which must allow DNS and every broker. With none, egress is not restricted.
  egress: []

# Serves the status page, which names clients and has no login, through a Service named RELEASE-status.
statusPage:
  enabled: false

# For the Prometheus operator: a scrape job for the gateways, and one for each cluster's sidecars.
podMonitor:
  enabled: false
  labels: {}
  # Default: Prometheus's.
  interval: ""

# The alerts and the dashboard cover every scrape job, so turn them on in one release only.
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  # Those by which Grafana's sidecar finds a ConfigMap.
  labels: {grafana_dashboard: "1"}
  annotations: {}

sidecars:
  # Installs the admission policies that inject them. Only one release in a Kubernetes cluster may.
  enabled: false
  # Renders templates/kustomization.yaml, which does the same for older clusters. For "helm template" only.
  kustomize: false
  # A pod with the label or annotation sidecar.zoneproxy/NAME: "true" gets a sidecar for that Kafka cluster.
  clusters: {}
  #  orders:
  #    # Required. Clients bootstrap from 127.0.0.1 on this port. HTTP is on the next, and brokers on the rest.
  #    port: 19000
  #    portCount: 100
  #    # Required: the proxy's settings.
  #    config: {upstream: [broker-1.internal:9092]}
  #    # A variable to set to the bootstrap address in the pod's own containers. It replaces one of that name.
  #    bootstrapVariable: KAFKA_BOOTSTRAP_SERVERS
  #    # As for gateways, but from the pod's own namespace.
  #    secrets: []
  #    env: []
  #    # In place of those below.
  #    resources: {}
  # Settings for every cluster that does not give them itself.
  config: {}
  resources:
    requests: {cpu: 50m, memory: 48Mi}
    limits: {memory: 256Mi}
