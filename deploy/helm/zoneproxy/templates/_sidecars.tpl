{{/* Each cluster's sidecar, as the admission policy and the Kustomize component both add it. A JSON list. */}}
{{- define "zoneproxy.sidecars" -}}
{{- $sidecars := list }}
{{- range $name, $cluster := (.Values.sidecars).clusters }}
{{- $sidecar := include "zoneproxy.sidecar" (dict "root" $ "name" $name "cluster" $cluster) | fromYaml }}
{{- with $sidecar.Error }}{{ fail (printf "sidecars.clusters.%s: %s" $name .) }}{{ end }}
{{- range $sidecars }}
{{- if and (le .firstPort $sidecar.lastPort) (le $sidecar.firstPort .lastPort) }}
{{- fail (printf "sidecars.clusters.%s.port: %v to %v overlaps the ports of %s, %v to %v" $name $sidecar.firstPort $sidecar.lastPort .name .firstPort .lastPort) }}
{{- end }}
{{- if and $sidecar.variable (eq .variable $sidecar.variable) }}
{{- fail (printf "sidecars.clusters.%s.bootstrapVariable: %s has %s too, and a pod may ask for both" $name .name .variable) }}
{{- end }}
{{- end }}
{{- $sidecars = append $sidecars $sidecar }}
{{- end }}
{{- if and (not $sidecars) (or (.Values.sidecars).enabled (.Values.sidecars).kustomize) }}
{{- fail "sidecars.clusters: name each Kafka cluster, with its port and config" }}
{{- end }}
{{- toJson $sidecars }}
{{- end }}

{{- define "zoneproxy.sidecar" -}}
{{- $path := print "sidecars.clusters." .name }}
{{- $container := print "zoneproxy-" .name }}
{{- $annotation := print "config.zoneproxy/" .name }}
{{- $first := int .cluster.port }}
{{- $http := add1 $first }}
{{- $last := add $first (.cluster.portCount | default 100) -1 }}
{{- if gt $last 32767 }}
{{- fail (printf "%s.port: its ports run to %d, but from 32768 on Linux gives them to outgoing connections" $path $last) }}
{{- end }}
{{- /* Kubernetes stops a native sidecar only once the application has exited. */}}
{{- $config := dict "shutdown-delay" "0s" }}
{{- range list .root.Values.sidecars.config .cluster.config }}
{{- range $key, $value := . }}{{ $_ := set $config $key $value }}{{ end }}
{{- end }}
{{- include "zoneproxy.checkConfig" (dict "root" .root "config" $config "path" (print $path ".config") "reserved" (dict
  "zone" "each pod has its node's" "listen" "use port" "broker-ports" "use port and portCount" "http-listen-address" "it is the one after port"
  "bootstrap-server-mapping" "its ports could clash with another sidecar's")) -}}
name: {{ quote .name }}
label: sidecar.zoneproxy/{{ .name }}
# A pod cannot mount another namespace's ConfigMap, so it carries its config file as an annotation.
annotation: {{ $annotation }}
config: {{ printf "%s\n" (toYaml $config) | toJson }}
firstPort: {{ $first }}
lastPort: {{ $last }}
bootstrap: 127.0.0.1:{{ $first }}
variable: {{ .cluster.bootstrapVariable | default "" | quote }}
container:
  name: {{ $container }}
  image: {{ include "zoneproxy.image" .root | quote }}
  restartPolicy: Always
  args:
    - server
    - --config=/etc/zoneproxy/zoneproxy.yaml
    - --listen=127.0.0.1:{{ $first }}
    - --broker-ports={{ add1 $http }}-{{ $last }}
    - --http-listen-address=0.0.0.0:{{ $http }}
  env:
    # Kubernetes copies the node's label to the pod. Where it does not, this is empty, and the rules decide.
    - name: ZONEPROXY_ZONE
      valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
    {{- with .cluster.env }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  ports: [{name: zoneproxy-{{ $http }}, containerPort: {{ $http }}}]
  # No probe asks /ready: a Kafka outage must not stop the application from starting or serving.
  startupProbe: {httpGet: {path: /health, port: {{ $http }}}, periodSeconds: 1, failureThreshold: 30}
  livenessProbe: {httpGet: {path: /health, port: {{ $http }}}, timeoutSeconds: 5}
  resources: {{ .cluster.resources | default .root.Values.sidecars.resources | default dict | toJson }}
  securityContext:
    {{- include "zoneproxy.nonRoot" . | nindent 4 }}
    {{- include "zoneproxy.unprivileged" . | nindent 4 }}
  volumeMounts:
    - {name: {{ $container }}, mountPath: /etc/zoneproxy, readOnly: true}
    {{- range $i, $secret := .cluster.secrets }}
    - {name: zoneproxy-{{ $first }}-secret-{{ $i }}, mountPath: /etc/zoneproxy-secrets/{{ $secret }}, readOnly: true}
    {{- end }}
volumes:
  - name: {{ $container }}
    downwardAPI: {items: [{path: zoneproxy.yaml, fieldRef: {fieldPath: "metadata.annotations['{{ $annotation }}']"}}]}
  {{- range $i, $secret := .cluster.secrets }}
  - {name: zoneproxy-{{ $first }}-secret-{{ $i }}, secret: {secretName: {{ quote $secret }}}}
  {{- end }}
{{- end }}
