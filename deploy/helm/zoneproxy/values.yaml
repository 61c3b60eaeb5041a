image:
  # Required: where you pushed the image.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# Required: the topology.kubernetes.io/zone of every zone in which clients run.
zones: []
replicasPerZone: 2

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

# No CPU limit: throttling would add its pauses to every request.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 1Gi}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
