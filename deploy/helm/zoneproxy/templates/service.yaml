{{- if include "zoneproxy.hasGateways" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zoneproxy.name" . }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  # A client gets a ready pod of its own zone, or of any zone if there is none. PreferSameZone is the newer name.
  trafficDistribution: {{ semverCompare ">=1.35.0-0" .Capabilities.KubeVersion.Version | ternary "PreferSameZone" "PreferClose" }}
  {{- if include "zoneproxy.keyless" . }}
  # A keyless producer is steered only by a replica that sees all its connections.
  sessionAffinity: ClientIP
  {{- end }}
  {{- if eq .Values.service.type "LoadBalancer" }}
  # No hop between nodes, which could cross zones and would hide the client's address.
  externalTrafficPolicy: Local
  allocateLoadBalancerNodePorts: {{ .Values.service.allocateLoadBalancerNodePorts }}
  {{- with .Values.service.loadBalancerClass }}
  loadBalancerClass: {{ . }}
  {{- end }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "zoneproxy.selector" . | nindent 4 }}
  ports:
    - {name: tcp-bootstrap, port: 9092}
    {{- if not (include "zoneproxy.sniRouting" .) }}
    {{- range untilStep (int .Values.brokerPorts.first) (add1 .Values.brokerPorts.last | int) 1 }}
    - {name: tcp-{{ . }}, port: {{ . }}}
    {{- end }}
    {{- end }}
{{- end }}
