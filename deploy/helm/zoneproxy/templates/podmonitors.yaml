{{/* The operator names the scrape job after the monitor, and the alerts take each job for one Kafka cluster. */}}
{{- define "zoneproxy.podMonitor" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .name }}
  labels:
    {{- include "zoneproxy.labelsWith" (list .root .root.Values.podMonitor.labels) | nindent 4 }}
spec:
  namespaceSelector: {{ toJson .namespaces }}
  selector: {matchLabels: {{ toJson .pods }}}
  podMetricsEndpoints:
    - port: {{ .port }}
      path: {{ get .config "http-metrics-path" | default "/metrics" | quote }}
      {{- with .root.Values.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}

{{- if (.Values.podMonitor).enabled }}
{{- $name := include "zoneproxy.name" . }}
{{- if include "zoneproxy.hasGateways" . }}
{{- include "zoneproxy.podMonitor" (dict "root" . "name" $name "config" .Values.config "port" "http"
  "namespaces" (dict "matchNames" (list .Release.Namespace)) "pods" (include "zoneproxy.selector" . | fromYaml)) }}
{{- end }}
{{- range include "zoneproxy.sidecars" . | fromJsonArray }}
{{- include "zoneproxy.podMonitor" (dict "root" $ "name" (printf "%s-sidecars-%s" $name .name) "config" (fromYaml .config) "port" (first .container.ports).name
  "namespaces" (dict "any" true) "pods" (dict .label "true")) }}
{{- end }}
{{- end }}
