{{/* A setting of KEY=VALUE pairs, in any form that the proxy takes, as a JSON map. */}}
{{- define "zoneproxy.pairs" -}}
{{- $pairs := dict }}
{{- range kindIs "slice" . | ternary . (list .) | compact }}
{{- if kindIs "map" . }}
{{- range $key, $value := . }}{{ $_ := set $pairs $key (toString $value) }}{{ end }}
{{- else }}
{{- range regexFindAll `[^\s,;=]+\s*=\s*[^\s,;]+` . -1 }}
{{- $pair := nospace . | splitList "=" }}
{{- $_ := set $pairs (first $pair) (last $pair) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $pairs }}
{{- end }}

{{/* Each zone that the values name, as the proxy writes it for {zone}: by its rack's name. A JSON list. */}}
{{- define "zoneproxy.racks" -}}
{{- $config := .Values.config }}
{{- $aliases := include "zoneproxy.pairs" (get $config "zone-alias") | fromJson }}
{{- $zones := concat .Values.zones (keys $aliases) }}
{{- $rules := get $config "cidr-blocks" }}
{{- range kindIs "slice" $rules | ternary $rules (list $rules) | compact }}
{{- if kindIs "map" . }}
{{- $zones = concat $zones (keys .) }}
{{- else }}
{{- range regexFindAll `[\w.-]+\s*@` (regexReplaceAll `#.*` . "") -1 }}{{ $zones = trimSuffix "@" . | trim | append $zones }}{{ end }}
{{- end }}
{{- end }}
{{- $overrides := get $config "override" }}
{{- range kindIs "slice" $overrides | ternary $overrides (list $overrides) | compact }}
{{- range kindIs "map" . | ternary (list .) (regexSplit `[;\n]` (toString .) -1) }}
{{- with (include "zoneproxy.pairs" . | fromJson).zone }}{{ $zones = append $zones . }}{{ end }}
{{- end }}
{{- end }}
{{- $racks := list }}
{{- range $zones }}{{ $racks = get $aliases . | default . | append $racks }}{{ end }}
{{- uniq $racks | toJson }}
{{- end }}

{{/* Every host that a client may dial the gateways by. A JSON list. */}}
{{- define "zoneproxy.dialledHosts" -}}
{{- $config := include "zoneproxy.config" . | fromYaml }}
{{- $aliases := include "zoneproxy.pairs" (get $config "zone-alias") | fromJson }}
{{- $forms := list }}
{{- range include "zoneproxy.racks" . | fromJsonArray }}
{{- $forms = trim $config.advertise | replace "{zone}" . | append $forms }}
{{- end }}
{{- range $zone, $host := include "zoneproxy.pairs" (get $config "advertise-zone") | fromJson }}
{{- $forms = replace "{zone}" (get $aliases $zone | default $zone) $host | append $forms }}
{{- end }}
{{- range regexFindAll `:\d+\s*,\s*[^\s,]+\s*,\s*[^\s,]+:\d+` (get $config "bootstrap-server-mapping" | join "\n") -1 }}
{{- $forms = regexReplaceAll `^.*,\s*|:\d+$` . "" | append $forms }}
{{- end }}
{{- $hosts := .Values.certificate.dnsNames | default list }}
{{- range $form := $forms }}
{{- if not (contains "{id}" $form) }}
{{- $hosts = trimAll "[]" $form | append $hosts }}
{{- else if $.Values.certificate.brokerIds }}
{{- range $.Values.certificate.brokerIds }}{{ $hosts = replace "{id}" (int . | toString) $form | append $hosts }}{{ end }}
{{- else if regexMatch `^[^.]*\.[^{]+$` $form }}
{{- $hosts = regexReplaceAll `^[^.]*` $form "*" | append $hosts }}
{{- else }}
{{- fail (printf "certificate.brokerIds: list them, since no wildcard covers %s" $form) }}
{{- end }}
{{- end }}
{{- /* A public CA signs no such name, and a load balancer's clients do not use it. */}}
{{- if eq .Values.service.type "ClusterIP" }}
{{- $name := include "zoneproxy.name" . }}
{{- $hosts = list (include "zoneproxy.host" .) (printf "%s.%s.svc" $name .Release.Namespace) (printf "%s.%s" $name .Release.Namespace) $name | concat $hosts }}
{{- end }}
{{- without $hosts "0.0.0.0" "::" | uniq | sortAlpha | toJson }}
{{- end }}
