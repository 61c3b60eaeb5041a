# An internal passthrough load balancer on GKE, with zonal affinity. See docs/kubernetes.md.
# Add config.advertise: a name of yours that points at the balancer's address.

service:
  type: LoadBalancer
  annotations:
    networking.gke.io/load-balancer-type: Internal

shutdownDelaySeconds: 30
