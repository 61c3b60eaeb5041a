---
# Source: zoneproxy/templates/kustomization.yaml
# Written by "helm template" with sidecars.kustomize, as docs/kubernetes.md says. Change the values, not this file.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: "CronJob", labelSelector: sidecar.zoneproxy/orders=true}
    patch: |
      kind: Any
      metadata:
        name: any
      spec:
        jobTemplate:
          spec:
            template:
              metadata:
                annotations:
                  config.zoneproxy/orders: |
                    cidr-blocks:
                      use1-az1:
                      - 10.1.0.0/16
                      use1-az2:
                      - 10.2.0.0/16
                      use1-az3:
                      - 10.3.0.0/16
                    shutdown-delay: 0s
                    upstream:
                    - broker-1.internal:9092
                    - broker-2.internal:9092
                labels:
                  sidecar.zoneproxy/orders: "true"
              spec:
                initContainers:
                - args:
                  - server
                  - --config=/etc/zoneproxy/zoneproxy.yaml
                  - --listen=127.0.0.1:19000
                  - --broker-ports=19002-19099
                  - --http-listen-address=0.0.0.0:19001
                  env:
                  - name: ZONEPROXY_ZONE
                    valueFrom:
                      fieldRef:
                        fieldPath: metadata.labels['topology.kubernetes.io/zone']
                  image: registry.example.com/zoneproxy:0.1.0
                  livenessProbe:
                    httpGet:
                      path: /health
                      port: 19001
                    timeoutSeconds: 5
                  name: zoneproxy-orders
                  ports:
                  - containerPort: 19001
                    name: zoneproxy-19001
                  resources:
                    limits:
                      memory: 256Mi
                    requests:
                      cpu: 50m
                      memory: 48Mi
                  restartPolicy: Always
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop:
                      - ALL
                    readOnlyRootFilesystem: true
                    runAsGroup: 65532
                    runAsNonRoot: true
                    runAsUser: 65532
                    seccompProfile:
                      type: RuntimeDefault
                  startupProbe:
                    failureThreshold: 30
                    httpGet:
                      path: /health
                      port: 19001
                    periodSeconds: 1
                  volumeMounts:
                  - mountPath: /etc/zoneproxy
                    name: zoneproxy-orders
                    readOnly: true
                volumes:
                - downwardAPI:
                    items:
                    - fieldRef:
                        fieldPath: metadata.annotations['config.zoneproxy/orders']
                      path: zoneproxy.yaml
                  name: zoneproxy-orders
  - target: {kind: "Deployment|StatefulSet|DaemonSet|ReplicaSet|Job", labelSelector: sidecar.zoneproxy/orders=true}
    patch: |
      kind: Any
      metadata:
        name: any
      spec:
        template:
          metadata:
            annotations:
              config.zoneproxy/orders: |
                cidr-blocks:
                  use1-az1:
                  - 10.1.0.0/16
                  use1-az2:
                  - 10.2.0.0/16
                  use1-az3:
                  - 10.3.0.0/16
                shutdown-delay: 0s
                upstream:
                - broker-1.internal:9092
                - broker-2.internal:9092
            labels:
              sidecar.zoneproxy/orders: "true"
          spec:
            initContainers:
            - args:
              - server
              - --config=/etc/zoneproxy/zoneproxy.yaml
              - --listen=127.0.0.1:19000
              - --broker-ports=19002-19099
              - --http-listen-address=0.0.0.0:19001
              env:
              - name: ZONEPROXY_ZONE
                valueFrom:
                  fieldRef:
                    fieldPath: metadata.labels['topology.kubernetes.io/zone']
              image: registry.example.com/zoneproxy:0.1.0
              livenessProbe:
                httpGet:
                  path: /health
                  port: 19001
                timeoutSeconds: 5
              name: zoneproxy-orders
              ports:
              - containerPort: 19001
                name: zoneproxy-19001
              resources:
                limits:
                  memory: 256Mi
                requests:
                  cpu: 50m
                  memory: 48Mi
              restartPolicy: Always
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop:
                  - ALL
                readOnlyRootFilesystem: true
                runAsGroup: 65532
                runAsNonRoot: true
                runAsUser: 65532
                seccompProfile:
                  type: RuntimeDefault
              startupProbe:
                failureThreshold: 30
                httpGet:
                  path: /health
                  port: 19001
                periodSeconds: 1
              volumeMounts:
              - mountPath: /etc/zoneproxy
                name: zoneproxy-orders
                readOnly: true
            volumes:
            - downwardAPI:
                items:
                - fieldRef:
                    fieldPath: metadata.annotations['config.zoneproxy/orders']
                  path: zoneproxy.yaml
              name: zoneproxy-orders
# A patch must name its container. A replacement reaches them all, but takes its value from an object.
configMapGenerator:
  - name: zoneproxy-bootstrap
    options: {annotations: {config.kubernetes.io/local-config: "true"}}
    literals:
      - orders-value=127.0.0.1:19000
      - orders-name=KAFKA_BOOTSTRAP_SERVERS
# A name is matched as a pattern. A missing variable is created with the pattern for its name, and then renamed.
# Kustomize loops for ever unless the pattern matches itself, which the % is for.
replacements:
  - source: {kind: ConfigMap, name: zoneproxy-bootstrap, fieldPath: data.orders-value}
    targets:
      - select: {kind: Deployment, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].value']
        options: {create: true}
      - select: {kind: StatefulSet, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].value']
        options: {create: true}
      - select: {kind: DaemonSet, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].value']
        options: {create: true}
      - select: {kind: ReplicaSet, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].value']
        options: {create: true}
      - select: {kind: Job, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].value']
        options: {create: true}
      - select: {kind: CronJob, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.jobTemplate.spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].value']
        options: {create: true}
  - source: {kind: ConfigMap, name: zoneproxy-bootstrap, fieldPath: data.orders-name}
    targets:
      - select: {kind: Deployment, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].name']
      - select: {kind: StatefulSet, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].name']
      - select: {kind: DaemonSet, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].name']
      - select: {kind: ReplicaSet, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].name']
      - select: {kind: Job, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].name']
      - select: {kind: CronJob, labelSelector: sidecar.zoneproxy/orders=true}
        fieldPaths: ['spec.jobTemplate.spec.template.spec.containers.*.env.[name=^KAFKA_BOOTSTRAP_SERVERS$|%].name']

