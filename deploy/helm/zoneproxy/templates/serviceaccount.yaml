{{- if include "zoneproxy.hasGateways" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "zoneproxy.name" . }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- end }}
