{{/* The settings that depend on the platform: the defaults, then the preset, then the user's values. */}}
{{- define "bailiff.platform" -}}
{{- $paths := dict "nodefs" "/var/lib/kubelet" "imagefs" "/var/lib/containerd" "podLogs" "/var/log/pods" }}
{{- $preset := get (.Files.Get "files/platforms.yaml" | fromYaml) (.Values.platform | default "kubeadm") }}
{{- $settings := mergeOverwrite (dict "paths" $paths) $preset }}
{{- range $name, $path := .Values.agent.paths }}
{{- if $path }}{{ $_ := set $settings.paths $name $path }}{{ end }}
{{- end }}
{{- if kindIs "bool" .Values.agent.autoscalerTaints }}
{{- $_ := set $settings "autoscalerTaints" .Values.agent.autoscalerTaints }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* On OpenShift, the RBAC rule that admits a pod under a constraint, given root and its name. Elsewhere nothing. */}}
{{- define "bailiff.constraintRule" -}}
{{- if (include "bailiff.platform" .root | fromYaml).securityContextConstraints -}}
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [{{ .name }}]
  verbs: [use]
{{- end }}
{{- end }}
