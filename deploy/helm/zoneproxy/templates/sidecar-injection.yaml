{{- if (.Values.sidecars).enabled }}
{{- $version := semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1" }}
{{- /* Only a real cluster lists kinds. */}}
{{- $served := or (not (.Capabilities.APIVersions.Has "v1/Pod")) (.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" $version)) }}
{{- if or (not $served) (semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "sidecars.enabled needs MutatingAdmissionPolicy, which is on from Kubernetes 1.36 and can be turned on from 1.34: use the Kustomize component, as docs/kubernetes.md says" }}
{{- end }}
{{- $sidecars := include "zoneproxy.sidecars" . | fromJsonArray }}
{{- $containers := list }}
{{- range $sidecars }}{{ $containers = append $containers .container.name }}{{ end }}
{{- range $scope := list "pod" "namespace" }}
{{- /* The names hold no release's, so that Helm refuses a second injector. */}}
{{- $name := print "zoneproxy-sidecars-by-" $scope }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoneproxy.labels" $ | nindent 4 }}
spec:
  # A webhook may add the label.
  reinvocationPolicy: IfNeeded
  {{- include "zoneproxy.podMatch" (list $ $scope) | nindent 2 }}
  mutations:
    {{- /* Each goes first among the init containers, so that the pod's own can use Kafka too. */}}
    {{- range $sidecar := reverse $sidecars }}
    # A copy of an injected pod has its sidecar. One with only a part of it is left for the validating policy to refuse.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !('{{ .label }}' in variables.wanted) || '{{ .annotation }}' in variables.annotations || variables.containers.exists(c, c.name == '{{ .container.name }}') ? [] :
          ['labels', 'annotations'].filter(field, !(field in dyn(object.metadata))).map(field, JSONPatch{op: 'add', path: '/metadata/' + field, value: {}}) +
          ['initContainers', 'volumes', 'imagePullSecrets'].filter(field, !(field in dyn(object.spec))).map(field, JSONPatch{op: 'add', path: '/spec/' + field, value: []}) +
          {{- if .variable }}
          {{- range $field := list "initContainers" "containers" }}
          object.spec.?{{ $field }}.orValue([]).transformList(i, c, !(c.name in {{ toJson $containers }}), JSONPatch{
            op: 'add', path: '/spec/{{ $field }}/' + string(i) + '/env',
            value: [dyn({'name': '{{ $sidecar.variable }}', 'value': '{{ $sidecar.bootstrap }}'})] + c.?env.orValue([]).filter(own, own.name != '{{ $sidecar.variable }}'),
          }) +
          {{- end }}
          {{- end }}
          {{- with $.Values.image.pullSecrets }}
          {{ toJson . }}.filter(name, !object.spec.?imagePullSecrets.orValue([]).exists(secret, secret.name == name))
            .map(name, JSONPatch{op: 'add', path: '/spec/imagePullSecrets/-', value: {'name': name}}) +
          {{- end }}
          ['{{ .label }}'].filter(key, !(key in variables.labels)).map(key, JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey(key), value: 'true'}) +
          [
            JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey('{{ .annotation }}'), value: {{ toJson .config }}},
            JSONPatch{op: 'add', path: '/spec/initContainers/0', value: {{ include "zoneproxy.cel" .container }}},
            {{- range .volumes }}
            JSONPatch{op: 'add', path: '/spec/volumes/-', value: {{ include "zoneproxy.cel" . }}},
            {{- end }}
          ]
    {{- end }}
{{- include "zoneproxy.bindings" (dict "root" $ "kind" "Mutating" "version" $version "name" $name "scope" $scope) }}
{{- end }}
---
# The config files of new pods, from which those of running ones can be brought up to date.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "zoneproxy.name" . }}-sidecars
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
data:
  {{- range $sidecars }}
  {{ quote .name }}: {{ toJson .config }}
  {{- end }}
{{- end }}
