{{- define "zoneproxy.takesTurns" -}}
{{ if and (include "zoneproxy.hasGateways" .) (.Values.rollout).zonesInTurn .Release.IsUpgrade (gt (len .Values.zones) 1) }}true{{ end }}
{{- end }}

{{/* Takes the root and a zone's turn. Argo CD renders no upgrade, and so no Job: it keeps this order itself. */}}
{{- define "zoneproxy.syncWave" -}}
{{- if ((first .).Values.rollout).zonesInTurn }}
  annotations: {argocd.argoproj.io/sync-wave: "{{ last . }}"}
{{- end }}
{{- end }}

{{/* The command that turns readiness gates on, if they are needed and the namespace can be seen to lack them. */}}
{{- define "zoneproxy.readinessGatesRemedy" -}}
{{- if and (include "zoneproxy.hasGateways" .) (.Values.rollout).requireReadinessGates }}
{{- $label := "elbv2.k8s.aws/pod-readiness-gate-inject" }}
{{- if ne (lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" $label "") "enabled" }}
{{- printf "kubectl label --overwrite namespace %s %s=enabled" .Release.Namespace $label }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root, the container's name and kubectl's arguments. */}}
{{- define "zoneproxy.kubectl" -}}
{{- $root := first . -}}
{{- $version := semver $root.Capabilities.KubeVersion.Version -}}
- name: {{ index . 1 }}
  image: {{ $root.Values.rollout.kubectlImage | default (printf "registry.k8s.io/kubectl:v%d.%d.0" $version.Major $version.Minor) | quote }}
  args: {{ slice . 2 | toJson }}
  resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 256Mi}}
  securityContext:
    {{- include "zoneproxy.unprivileged" $root | nindent 4 }}
{{- end }}

{{- if .Release.IsUpgrade }}
{{- with include "zoneproxy.readinessGatesRemedy" . }}
{{- /* "helm template" sees no namespace at all. */}}
{{- if lookup "v1" "Namespace" "" $.Release.Namespace }}
{{- fail (printf "rollout.requireReadinessGates: without them, old pods would stop before the load balancer uses the new. Run: %s" .) }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "zoneproxy.takesTurns" . }}
{{- $name := printf "%s-rollout" (include "zoneproxy.name" .) }}
{{- $gateways := list }}
{{- range .Values.zones }}{{ $gateways = include "zoneproxy.gateway" (list $ .) | append $gateways }}{{ end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: {{ toJson $gateways }}, verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
---
# Not a hook, which Helm would give up on after five minutes.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ .Release.Revision }}
  labels:
    {{- include "zoneproxy.labels" . | nindent 4 }}
spec:
  template:
    metadata:
      # Not the gateways' labels, which would put it behind their Service.
      labels: {{ merge (dict "app.kubernetes.io/name" "zoneproxy-rollout" "app.kubernetes.io/instance" .Release.Name) .Values.podLabels | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      imagePullSecrets: {{ include "zoneproxy.pullSecrets" . }}
      securityContext:
        {{- include "zoneproxy.nonRoot" . | nindent 8 }}
      # Each step is a container, so that the image needs no shell. Unlike "rollout resume", the patch can be repeated.
      initContainers:
        {{- range $turn, $gateway := initial $gateways }}
        {{- include "zoneproxy.kubectl" (list $ (print "await-" $turn) "rollout" "status" "deployment" $gateway) | nindent 8 }}
        {{- include "zoneproxy.kubectl" (list $ (print "resume-" (add1 $turn)) "patch" "deployment" (index $gateways (add1 $turn)) "--patch" `{"spec": {"paused": false}}`) | nindent 8 }}
        {{- end }}
      containers:
        {{- include "zoneproxy.kubectl" (list . "await-last" "rollout" "status" "deployment" (last $gateways)) | nindent 8 }}
{{- end }}
