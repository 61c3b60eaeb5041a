{{- if include "zoneproxy.hasGateways" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "zoneproxy.name" . }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
data:
  zoneproxy.yaml: |
    {{- include "zoneproxy.config" . | nindent 4 }}
{{- end }}
