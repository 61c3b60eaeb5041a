{{/* Templates write (.Values.group).key, since "helm upgrade --reuse-values" leaves out the groups that an older chart lacked. */}}

{{/* Short enough to take a zone's name as a suffix. */}}
{{- define "zoneproxy.name" -}}
{{- ternary .Release.Name (printf "%s-zoneproxy" .Release.Name) (contains "zoneproxy" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "zoneproxy.selector" -}}
app.kubernetes.io/name: zoneproxy
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "zoneproxy.labels" -}}
{{ include "zoneproxy.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "zoneproxy.host" -}}
{{ include "zoneproxy.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* Takes the root and a zone. */}}
{{- define "zoneproxy.gateway" -}}
{{ include "zoneproxy.name" (first .) }}-{{ last . | lower | replace "_" "-" }}
{{- end }}

{{- define "zoneproxy.hasGateways" -}}
{{ if ne (toString (.Values.gateways).enabled) "false" }}true{{ end }}
{{- end }}

{{- define "zoneproxy.image" -}}
{{- with .Values.image }}
{{- required "image.repository: say where you pushed the image that the Dockerfile builds" .repository }}
{{- if or .tag (not .digest) }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "zoneproxy.unprivileged" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "zoneproxy.nonRoot" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "zoneproxy.pullSecrets" -}}
[{{ range .Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
{{- end }}

{{/* Takes the root and more labels, by which another program selects the object. */}}
{{- define "zoneproxy.labelsWith" -}}
{{ merge (dict) (last . | default dict) (include "zoneproxy.labels" (first .) | fromYaml) | toYaml }}
{{- end }}
