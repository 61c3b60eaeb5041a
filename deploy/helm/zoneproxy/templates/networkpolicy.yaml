{{- define "zoneproxy.hasAddressBlock" -}}
{{ range . }}{{ if .ipBlock }}true{{ end }}{{ end }}
{{- end }}

{{- if and (include "zoneproxy.hasGateways" .) (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- if eq .Values.service.type "LoadBalancer" }}
{{- if not (include "zoneproxy.hasAddressBlock" $policy.clients) }}
{{- fail "networkPolicy.clients: a load balancer's clients are no pods of this cluster, so list their addresses as an ipBlock" }}
{{- end }}
{{- $checkedPort := get (.Values.service.annotations | default dict) "service.beta.kubernetes.io/aws-load-balancer-healthcheck-port" }}
{{- if and (eq $checkedPort "9080") (not (include "zoneproxy.hasAddressBlock" $policy.http)) }}
{{- fail "networkPolicy.http: the load balancer checks health on port 9080, so list its subnets as an ipBlock" }}
{{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "zoneproxy.name" . }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "zoneproxy.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  # A rule with no peers would let everyone in, so it is left out.
  ingress:
    {{- with $policy.clients }}
    - from: {{ toJson . }}
      ports:
        - {port: 9092}
        {{- if not (include "zoneproxy.sniRouting" $) }}
        - {port: {{ $.Values.brokerPorts.first }}, endPort: {{ $.Values.brokerPorts.last }}}
        {{- end }}
    {{- end }}
    {{- with $policy.http }}
    - from: {{ toJson . }}
      ports: [{port: 9080}]
    {{- end }}
  {{- with $policy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
