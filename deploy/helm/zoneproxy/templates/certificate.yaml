{{- if and (include "zoneproxy.hasGateways" .) (.Values.certificate).enabled }}
{{- if not (.Values.certificate.issuerRef).name }}
{{- fail "certificate.issuerRef.name: name the cert-manager issuer, whose CA the clients must trust" }}
{{- end }}
{{- $names := list }}
{{- $addresses := list }}
{{- range include "zoneproxy.dialledHosts" . | fromJsonArray }}
{{- if regexMatch `^[0-9.]+$|:` . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ include "zoneproxy.name" . }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
spec:
  secretName: {{ include "zoneproxy.name" . }}-certificate
  issuerRef: {{ toJson .Values.certificate.issuerRef }}
  usages: [digital signature, key encipherment, server auth]
  {{- with $names }}
  dnsNames: {{ toJson . }}
  {{- end }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  {{- with .Values.certificate.duration }}
  duration: {{ . }}
  {{- end }}
  {{- with .Values.certificate.renewBefore }}
  renewBefore: {{ . }}
  {{- end }}
{{- end }}
