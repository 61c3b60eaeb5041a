{{/* A value as a CEL literal. CEL wants the items of a list or map to have one type, hence dyn. */}}
{{- define "zoneproxy.cel" -}}
{{- if kindIs "map" . -}}
{ {{- range $key, $value := . }}{{ toJson $key }}: dyn({{ include "zoneproxy.cel" $value }}), {{ end -}} }
{{- else if kindIs "slice" . -}}
[{{ range . }}dyn({{ include "zoneproxy.cel" . }}), {{ end }}]
{{- else -}}
{{ toJson . }}
{{- end }}
{{- end }}

{{/* Loose, so that a slip in a key's prefix is refused and not passed over. */}}
{{- define "zoneproxy.keyPattern" -}}
'^sidecars?[.]zoneproxy[^/]*/'
{{- end }}

{{- define "zoneproxy.sidecarLabels" -}}
{{- $labels := list }}
{{- range include "zoneproxy.sidecars" . | fromJsonArray }}{{ $labels = append $labels .label }}{{ end }}
{{- toJson $labels }}
{{- end }}

{{/*
The part of a policy that picks pods and reads what they ask for. Takes the root and the scope: "pod" or "namespace".
There is a policy for each, since a match condition cannot see the namespace, and all other pods must be left alone.
*/}}
{{- define "zoneproxy.podMatch" -}}
failurePolicy: Fail
matchConstraints:
  resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
{{- if eq (last .) "pod" }}
matchConditions:
  - name: names-a-cluster
    expression: >-
      object.metadata.?labels.orValue({}).exists(key, key.matches({{ include "zoneproxy.keyPattern" . }})) ||
      object.metadata.?annotations.orValue({}).exists(key, key.matches({{ include "zoneproxy.keyPattern" . }}))
{{- else }}
  objectSelector:
    matchExpressions: [{key: app.kubernetes.io/name, operator: NotIn, values: [zoneproxy, zoneproxy-rollout]}]
{{- end }}
variables:
  - {name: labels, expression: "object.metadata.?labels.orValue({})"}
  - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
  - {name: containers, expression: "object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([])"}
  # The labels of the clusters that the pod is to have. Its own word beats its namespace's.
  - name: wanted
    expression: >-
      {{ include "zoneproxy.sidecarLabels" (first .) }}.filter(key,
        variables.labels[?key].or(variables.annotations[?key]).or(dyn(namespaceObject).metadata.?labels[?key]).orValue('') == 'true')
{{- end }}

{{/* Takes the root, the kind of policy, its API version, name and scope. */}}
{{- define "zoneproxy.bindings" -}}
{{- $selectors := dict .name dict }}
{{- if eq .scope "namespace" }}
{{- $selectors = dict }}
{{- range include "zoneproxy.sidecars" .root | fromJsonArray }}
{{- $_ := set $selectors (print $.name "-" .name) (dict "matchLabels" (dict .label "true")) }}
{{- end }}
{{- end }}
{{- range $name, $selector := $selectors }}
---
apiVersion: admissionregistration.k8s.io/{{ $.version }}
kind: {{ $.kind }}AdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoneproxy.labels" $.root | nindent 4 }}
spec:
  policyName: {{ $.name }}
  {{- if eq $.kind "Validating" }}
  validationActions: [Deny]
  {{- end }}
  {{- with $selector }}
  matchResources: {namespaceSelector: {{ toJson . }}}
  {{- end }}
{{- end }}
{{- end }}
