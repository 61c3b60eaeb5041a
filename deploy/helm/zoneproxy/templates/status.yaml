{{- if and (include "zoneproxy.hasGateways" .) (.Values.statusPage).enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zoneproxy.name" . }}-status
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
spec:
  # The page's figures are one replica's, so a viewer must stay on one.
  sessionAffinity: ClientIP
  # The page matters most while Kafka is out of reach, and then no pod is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "zoneproxy.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9080}
{{- end }}
