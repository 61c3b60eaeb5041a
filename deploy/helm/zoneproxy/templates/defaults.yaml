{{- /* Without its defaults a feature would render, but wrongly: a network policy would let nobody in. */}}
{{- range $feature, $keys := dict
  "autoscaling" (list "minReplicas" "maxReplicas" "targetCPUUtilizationPercentage")
  "networkPolicy" (list "clients" "http") "dashboard" (list "labels") "sidecars" (list "resources") }}
{{- $values := index $.Values $feature | default dict }}
{{- range $keys }}
{{- if and $values.enabled (not (hasKey $values .)) }}
{{- fail (printf "%s.%s has no value: give one, or upgrade with --reset-then-reuse-values, since --reuse-values leaves out a newer chart's defaults" $feature .) }}
{{- end }}
{{- end }}
{{- end }}
