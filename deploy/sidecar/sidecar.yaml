# An application with zoneproxy as a native sidecar (Kubernetes 1.29 or later).
# Replace the two images, the brokers and the rules.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-zoneproxy
data:
  zoneproxy.yaml: |
    upstream: [broker-1.internal:9092, broker-2.internal:9092, broker-3.internal:9092]
    # From Kubernetes 1.35, remove the rules: ZONEPROXY_ZONE below gives the zone, and needs an alias if racks have other names.
    # Before that, the pod's address gives it. "zoneproxy rules" writes these from subnets or nodes.
    cidr-blocks:
      use1-az1: [10.1.0.0/16]
      use1-az2: [10.2.0.0/16]
      use1-az3: [10.3.0.0/16]
    mode: steer
    # Kafka's ports stay on loopback. This one is for the kubelet and Prometheus.
    http-listen-address: 0.0.0.0:9080
    # Kubernetes stops a native sidecar only once the application has exited.
    shutdown-delay: 0s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: zoneproxy
          image: registry.example.com/zoneproxy:0.1.0
          # This makes it a sidecar: started before the application, and stopped after it.
          restartPolicy: Always
          args: [server, --config, /etc/zoneproxy/zoneproxy.yaml]
          env:
            # Kubernetes copies the node's label to the pod. Where it does not, this is empty.
            - name: ZONEPROXY_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: zoneproxy-http, containerPort: 9080}
          # No probe asks /ready: a Kafka outage must not stop the application from starting or serving.
          startupProbe:
            httpGet: {path: /health, port: 9080}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /health, port: 9080}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 48Mi}
            limits: {memory: 256Mi}
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: zoneproxy, mountPath: /etc/zoneproxy, readOnly: true}
      containers:
        - name: orders
          image: registry.example.com/orders:1.0.0
          env:
            - {name: KAFKA_BOOTSTRAP_SERVERS, value: "127.0.0.1:9092"}
          securityContext: *unprivileged
      volumes:
        - {name: zoneproxy, configMap: {name: orders-zoneproxy}}
