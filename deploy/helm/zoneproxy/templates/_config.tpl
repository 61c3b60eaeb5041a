{{/* Takes a switch in any form that the proxy does. */}}
{{- define "zoneproxy.isOn" -}}
{{ if has (toString . | trim | lower) (list "true" "t" "yes" "on" "1") }}true{{ end }}
{{- end }}

{{- define "zoneproxy.sniRouting" -}}
{{ include "zoneproxy.isOn" (get .Values.config "sni-routing") }}
{{- end }}

{{- define "zoneproxy.keyless" -}}
{{- if get .Values.config "keyless-topics" }}true{{ end }}
{{- range .Values.env }}{{ if eq .name "ZONEPROXY_KEYLESS_TOPICS" }}true{{ end }}{{ end }}
{{- end }}

{{/* Takes the root, the settings, their path in the values, and those that the chart sets, each with its advice. */}}
{{- define "zoneproxy.checkConfig" -}}
{{- if not .config.upstream }}
{{- fail (printf "%s.upstream: list the seed brokers, as HOST:PORT" .path) }}
{{- end }}
{{- range $key, $instead := merge .reserved (dict "http-disable" "the probes need HTTP" "http-health-path" "the probes expect /health") }}
{{- if hasKey $.config $key }}
{{- fail (printf "%s.%s is the chart's to set: %s" $.path $key $instead) }}
{{- end }}
{{- end }}
{{- range $key := (.root.Files.Get "settings.yaml" | fromYaml).secret }}
{{- if hasKey $.config $key }}
{{- fail (printf "%s.%s would be stored in a ConfigMap: give it in env, from a Secret, as ZONEPROXY_%s" $.path $key ($key | upper | replace "-" "_")) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The gateways' config file: the user's settings, and those that must agree with the manifests. */}}
{{- define "zoneproxy.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $reserved := dict
  "zone" "use zones" "broker-ports" "use brokerPorts"
  "shutdown-delay" "use shutdownDelaySeconds" "drain-timeout" "use drainTimeoutSeconds"
  "listen" "the Service expects port 9092" "http-listen-address" "the probes expect port 9080" }}
{{- $own := dict
  "listen" "0.0.0.0:9092" "http-listen-address" "0.0.0.0:9080"
  "shutdown-delay" (printf "%ds" (int .Values.shutdownDelaySeconds))
  "drain-timeout" (printf "%ds" (int .Values.drainTimeoutSeconds)) }}
{{- if not (include "zoneproxy.sniRouting" .) }}
{{- $_ := set $own "broker-ports" (printf "%d-%d" (int .Values.brokerPorts.first) (int .Values.brokerPorts.last)) }}
{{- end }}
{{- if (.Values.certificate).enabled }}
{{- range $key, $value := dict "proxy-listener-cert-file" "/etc/zoneproxy-certificate/tls.crt" "proxy-listener-key-file" "/etc/zoneproxy-certificate/tls.key" }}
{{- $_ := set $own $key $value }}
{{- $_ := set $reserved $key "certificate.enabled mounts cert-manager's" }}
{{- end }}
{{- include "zoneproxy.turnOn" (list $config "proxy-listener-tls-enable" "certificate") }}
{{- end }}
{{- if (.Values.statusPage).enabled }}
{{- include "zoneproxy.turnOn" (list $config "http-expose-status" "statusPage") }}
{{- end }}
{{- include "zoneproxy.checkConfig" (dict "root" . "config" $config "path" "config" "reserved" $reserved) }}
{{- if not $config.advertise }}
{{- if eq .Values.service.type "LoadBalancer" }}
{{- fail "config.advertise: give the load balancer's DNS name, which clients are told to dial" }}
{{- else if include "zoneproxy.sniRouting" . }}
{{- fail "config.advertise: with sni-routing, give a name that holds {id} and resolves to the Service" }}
{{- end }}
{{- /* The proxy sees its pod's address as the one dialled, and that would not fail over. */}}
{{- $_ := set $config "advertise" (include "zoneproxy.host" .) }}
{{- end }}
{{- merge $config $own | toYaml }}
{{- end }}

{{/* Takes the settings, a switch among them, and the feature that needs it. */}}
{{- define "zoneproxy.turnOn" -}}
{{- $config := first . }}
{{- $key := index . 1 }}
{{- if and (hasKey $config $key) (not (include "zoneproxy.isOn" (get $config $key))) }}
{{- fail (printf "config.%s is off, but %s.enabled needs it: remove one of the two" $key (last .)) }}
{{- end }}
{{- $_ := set $config $key true }}
{{- end }}

{{/* Changes when a setting does that the proxy cannot reload. */}}
{{- define "zoneproxy.restartChecksum" -}}
{{- $config := include "zoneproxy.config" . | fromYaml }}
{{- range (.Files.Get "settings.yaml" | fromYaml).reloads }}
{{- $_ := unset $config . }}
{{- end }}
{{- toYaml $config | sha256sum }}
{{- end }}
