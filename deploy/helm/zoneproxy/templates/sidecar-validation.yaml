{{/* Refuses a key or value that would otherwise be passed over. Takes the root and a CEL map of labels or annotations. */}}
{{- define "zoneproxy.validateKeys" -}}
{{- $known := include "zoneproxy.sidecarLabels" (first .) | fromJsonArray }}
{{- $keys := printf "%s.filter(key, key.matches(%s))" (last .) (include "zoneproxy.keyPattern" .) }}
{{- $unknown := printf "%s.filter(key, !(key in %s))" $keys (toJson $known) }}
{{- $unclear := printf "%s.filter(key, !(%s[key] in ['true', 'false']))" $keys (last .) -}}
- expression: {{ printf "size(%s) == 0" $unknown | quote }}
  messageExpression: {{ printf "string(%s[0]) + ' names no Kafka cluster: use %s'" $unknown (join ", " $known) | quote }}
- expression: {{ printf "size(%s) == 0" $unclear | quote }}
  messageExpression: {{ printf `string(%s[0]) + ' must be "true" or "false"'` $unclear | quote }}
{{- end }}

{{- if (.Values.sidecars).enabled }}
{{- range $scope := list "pod" "namespace" }}
{{- $name := print "zoneproxy-sidecars-by-" $scope }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoneproxy.labels" $ | nindent 4 }}
spec:
  {{- include "zoneproxy.podMatch" (list $ $scope) | nindent 2 }}
  validations:
    {{- include "zoneproxy.validateKeys" (list $ "variables.labels") | nindent 4 }}
    {{- include "zoneproxy.validateKeys" (list $ "variables.annotations") | nindent 4 }}
    - expression: size(variables.wanted) == 0 || !object.spec.?hostNetwork.orValue(false)
      message: a pod on the host's network cannot have a zoneproxy sidecar, whose ports and identity the whole node would share
    {{- range include "zoneproxy.sidecars" $ | fromJsonArray }}
    - expression: >-
        !('{{ .label }}' in variables.labels && '{{ .label }}' in variables.annotations) ||
        variables.labels['{{ .label }}'] == variables.annotations['{{ .label }}']
      message: the label and the annotation {{ .label }} disagree
    - expression: >-
        !('{{ .label }}' in variables.wanted) || '{{ .annotation }}' in variables.annotations &&
        object.spec.?initContainers.orValue([]).exists(c, c.name == '{{ .container.name }}')
      message: "{{ .label }} was not injected: the pod must have no container {{ .container.name }} and no annotation {{ .annotation }} of its own"
    - expression: >-
        !('{{ .label }}' in variables.wanted) || variables.containers.all(c, c.name == '{{ .container.name }}' ||
        c.?ports.orValue([]).all(p, p.protocol != 'TCP' || p.containerPort < {{ .firstPort }} || p.containerPort > {{ .lastPort }}))
      message: a container has a port from {{ .firstPort }} to {{ .lastPort }}, which the sidecar of {{ .label }} takes
    {{- end }}
{{- include "zoneproxy.bindings" (dict "root" $ "kind" "Validating" "version" "v1" "name" $name "scope" $scope) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zoneproxy-sidecars-namespace-keys
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}]
  variables:
    # Only what changes, so that a key left from a cluster that was removed blocks nothing.
    {{- range list "labels" "annotations" }}
    - name: {{ . }}
      expression: >-
        object.metadata.?{{ . }}.orValue({}).transformMap(key, value,
          oldObject == null || oldObject.metadata.?{{ . }}[?key] != optional.of(value), value)
    {{- end }}
  validations:
    {{- include "zoneproxy.validateKeys" (list . "variables.labels") | nindent 4 }}
    - expression: "!variables.annotations.exists(key, key.matches({{ include "zoneproxy.keyPattern" . }}))"
      message: on a namespace, sidecar.zoneproxy/NAME must be a label, not an annotation
{{- include "zoneproxy.bindings" (dict "root" . "kind" "Validating" "version" "v1" "name" "zoneproxy-sidecars-namespace-keys" "scope" "all") }}
{{- end }}
