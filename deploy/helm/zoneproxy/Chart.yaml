apiVersion: v2
name: zoneproxy
description: Kafka gateways in each zone, or injected sidecars, which keep clients' traffic in its zone
version: 0.1.0
appVersion: 0.1.0
# Older clusters drop a Service's trafficDistribution, and traffic would then cross more zones than with no proxy.
kubeVersion: ">=1.31.0-0"
