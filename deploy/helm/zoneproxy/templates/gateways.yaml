{{- if include "zoneproxy.hasGateways" . }}
{{- if not .Values.zones }}
{{- fail "zones: list the topology.kubernetes.io/zone of every zone in which clients run" }}
{{- end }}
{{- $name := include "zoneproxy.name" . }}
{{- range $turn, $zone := .Values.zones }}
{{- with $ }}
{{- $gateway := include "zoneproxy.gateway" (list . $zone) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $gateway }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
  {{- include "zoneproxy.syncWave" (list . $turn) }}
spec:
  {{- if not (.Values.autoscaling).enabled }}
  replicas: {{ .Values.replicasPerZone }}
  {{- end }}
  {{- if and $turn (include "zoneproxy.takesTurns" .) }}
  # Until the rollout's Job has seen the zone before this one through.
  paused: true
  {{- end }}
  # A zone never has fewer pods during a rollout. Connections that went to another zone would stay there.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "zoneproxy.selector" . | nindent 6 }}
      zoneproxy/zone: {{ quote $zone }}
  template:
    metadata:
      labels:
        {{- include "zoneproxy.selector" . | nindent 8 }}
        zoneproxy/zone: {{ quote $zone }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{ merge (dict "checksum/config" (include "zoneproxy.restartChecksum" .)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      # A Service named zoneproxy would add variables that look like settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds .Values.drainTimeoutSeconds 5 }}
      nodeSelector: {{ merge (dict "topology.kubernetes.io/zone" $zone) .Values.nodeSelector | toJson }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "zoneproxy.selector" . | nindent 14 }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      {{- if .Values.image.pullSecrets }}
      imagePullSecrets: {{ include "zoneproxy.pullSecrets" . }}
      {{- end }}
      securityContext:
        {{- include "zoneproxy.nonRoot" . | nindent 8 }}
        # Makes a cloud role's projected token readable.
        fsGroup: 65532
      containers:
        - name: zoneproxy
          image: {{ include "zoneproxy.image" . | quote }}
          args: [server, --config, /etc/zoneproxy/zoneproxy.yaml]
          env:
            - {name: ZONEPROXY_ZONE, value: {{ quote $zone }}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: http, containerPort: 9080}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            # The check may wait out a dead broker before it tries the next.
            timeoutSeconds: 8
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            {{- include "zoneproxy.unprivileged" . | nindent 12 }}
          # With subPath, Kubernetes would never update the files.
          volumeMounts:
            - {name: config, mountPath: /etc/zoneproxy, readOnly: true}
            {{- range $i, $secret := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/zoneproxy-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- if (.Values.certificate).enabled }}
            - {name: listener-certificate, mountPath: /etc/zoneproxy-certificate, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- range $i, $secret := .Values.secrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- if (.Values.certificate).enabled }}
        - {name: listener-certificate, secret: {secretName: {{ $name }}-certificate}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $gateway }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # While Kafka is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "zoneproxy.selector" . | nindent 6 }}
      zoneproxy/zone: {{ quote $zone }}
{{- end }}
{{- end }}
{{- end }}
