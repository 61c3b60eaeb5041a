{{- if and (include "zoneproxy.hasGateways" .) (.Values.autoscaling).enabled }}
{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above maxReplicas: both count one zone's pods" }}
{{- end }}
{{- if not (or ((.Values.resources).requests).cpu ((.Values.resources).limits).cpu) }}
{{- fail "resources.requests.cpu: autoscaling measures a share of it, so give one" }}
{{- end }}
{{- range $turn, $zone := .Values.zones }}
{{- $gateway := include "zoneproxy.gateway" (list $ $zone) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $gateway }}
  labels:
    {{- include "zoneproxy.labels" $ | nindent 4 }}
  {{- include "zoneproxy.syncWave" (list $ $turn) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $gateway }}}
  {{- with $.Values.autoscaling }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
  {{- with .behavior }}
  behavior: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
