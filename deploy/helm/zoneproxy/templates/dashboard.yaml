{{- if (.Values.dashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "zoneproxy.name" . }}-dashboard
  labels:
    {{- include "zoneproxy.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
  annotations: {{ toJson .Values.dashboard.annotations }}
data:
  zoneproxy.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
