{{- if (.Values.sidecars).kustomize }}
{{- $sidecars := include "zoneproxy.sidecars" . | fromJsonArray }}
{{- $workloads := "Deployment|StatefulSet|DaemonSet|ReplicaSet|Job" }}
# Written by "helm template" with sidecars.kustomize, as docs/kubernetes.md says. Change the values, not this file.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  {{- range reverse $sidecars }}
  {{- $pod := dict
    "metadata" (dict "labels" (dict .label "true") "annotations" (dict .annotation .config))
    "spec" (dict "initContainers" (list .container) "volumes" .volumes) }}
  {{- if $.Values.image.pullSecrets }}
  {{- $_ := set $pod.spec "imagePullSecrets" (include "zoneproxy.pullSecrets" $ | fromYamlArray) }}
  {{- end }}
  {{- $label := .label }}
  {{- range $kinds, $spec := dict $workloads (dict "template" $pod) "CronJob" (dict "jobTemplate" (dict "spec" (dict "template" $pod))) }}
  - target: {kind: {{ quote $kinds }}, labelSelector: {{ $label }}=true}
    patch: |
      {{- dict "kind" "Any" "metadata" (dict "name" "any") "spec" $spec | toYaml | nindent 6 }}
  {{- end }}
  {{- end }}
{{- $withVariable := list }}
{{- range $sidecars }}{{ if .variable }}{{ $withVariable = append $withVariable . }}{{ end }}{{ end }}
{{- with $withVariable }}
# A patch must name its container. A replacement reaches them all, but takes its value from an object.
configMapGenerator:
  - name: zoneproxy-bootstrap
    options: {annotations: {config.kubernetes.io/local-config: "true"}}
    literals:
      {{- range . }}
      - {{ .name }}-value={{ .bootstrap }}
      - {{ .name }}-name={{ .variable }}
      {{- end }}
# A name is matched as a pattern. A missing variable is created with the pattern for its name, and then renamed.
# Kustomize loops for ever unless the pattern matches itself, which the % is for.
replacements:
  {{- range $sidecar := . }}
  {{- range $field := list "value" "name" }}
  - source: {kind: ConfigMap, name: zoneproxy-bootstrap, fieldPath: data.{{ $sidecar.name }}-{{ $field }}}
    targets:
      {{- range append (splitList "|" $workloads) "CronJob" }}
      - select: {kind: {{ . }}, labelSelector: {{ $sidecar.label }}=true}
        fieldPaths: ['spec.{{ if eq . "CronJob" }}jobTemplate.spec.{{ end }}template.spec.containers.*.env.[name=^{{ $sidecar.variable }}$|%].{{ $field }}']
        {{- if eq $field "value" }}
        options: {create: true}
        {{- end }}
      {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
