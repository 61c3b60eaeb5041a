# An internal AWS Network Load Balancer, made by the AWS Load Balancer Controller. See docs/kubernetes.md.
# Add config.advertise: a name of yours that points at the balancer's regional name.

service:
  type: LoadBalancer
  loadBalancerClass: service.k8s.aws/nlb
  # The targets are the pods themselves.
  allocateLoadBalancerNodePorts: false
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-scheme: internal
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
    # DNS gives a client the balancer's address in its own zone, and another zone's only while its own has no healthy pod.
    service.beta.kubernetes.io/aws-load-balancer-attributes: load_balancing.cross_zone.enabled=false,dns_record.client_routing_policy=availability_zone_affinity
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: preserve_client_ip.enabled=true
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol: http
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: "9080"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-path: /ready
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "10"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-healthy-threshold: "2"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2"

# Longer than the two failed checks.
shutdownDelaySeconds: 45

# A new pod is ready minutes before the balancer uses it. Only with a readiness gate does the old one wait for that.
rollout:
  requireReadinessGates: true
  zonesInTurn: true
