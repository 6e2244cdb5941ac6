{{/*
Parts of pods. After `helm upgrade --reuse-values`, a value that the older chart lacked is missing,
so each one here has its default in the template too.
*/}}

{{/* Given `ours` and `theirs`: ours, with each field that theirs has replaced whole. */}}
{{- define "bailiff.override" -}}
{{- range $field, $value := .theirs }}{{ $_ := set $.ours $field $value }}{{ end }}
{{- toYaml .ours }}
{{- end }}

{{/* A container's security context, given `ours` to add to the strictest, and the user's `theirs`. */}}
{{- define "bailiff.securityContext" -}}
{{- $strict := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
securityContext: {{- include "bailiff.override" (dict "ours" (mergeOverwrite $strict (.ours | default dict)) "theirs" .theirs) | nindent 2 }}
{{- end }}

{{- define "bailiff.priorityClasses" -}}
agent: {{ dig "priorityClassName" "system-node-critical" .Values.agent | quote }}
controller: {{ dig "priorityClassName" "system-cluster-critical" .Values.controller | quote }}
{{- end }}

{{/* A list of tolerations, and those that let a pod start on a node under pressure. */}}
{{- define "bailiff.tolerations" -}}
tolerations:
  {{- if not (has (dict "operator" "Exists") (. | default list)) }}
  {{- range $prefix := list "bailiff.dev/" "status-taint.cluster-autoscaler.kubernetes.io/bailiff-" }}
  {{- range list "memory" "disk" "pid" }}
  - {key: {{ $prefix }}{{ . }}-pressure, operator: Exists}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- with . }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The nodes of the agent, and so of the plugins' DaemonSets. */}}
{{- define "bailiff.agentPlacement" -}}
{{- $agent := .Values.agent }}
{{- $affinity := $agent.affinity | default dict | deepCopy }}
{{- if dig "skipVirtualNodes" true $agent }}
{{- $notVirtual := list
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet"))
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate")) }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $nodes := $affinity.nodeAffinity | default dict }}
{{- $terms := (get $nodes $required | default dict).nodeSelectorTerms | default (list dict) }}
{{- /* A node needs to match only one term, so each gets the rule. */}}
{{- range $terms }}{{ $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $notVirtual) }}{{ end }}
{{- $_ := set $affinity "nodeAffinity" (set $nodes $required (dict "nodeSelectorTerms" $terms)) }}
{{- end }}
{{- include "bailiff.tolerations" (dig "tolerations" (list (dict "operator" "Exists")) $agent) }}
nodeSelector: {{- toYaml $agent.nodeSelector | nindent 2 }}
{{- with $affinity }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The pod of the controller, or of the cleanup, given root and its service account. */}}
{{- define "bailiff.controlPod" -}}
{{- $controller := .root.Values.controller -}}
serviceAccountName: {{ .account }}
nodeSelector: {{- toYaml $controller.nodeSelector | nindent 2 }}
# It is what relieves the pressure, so it must be able to start under it.
{{ include "bailiff.tolerations" $controller.tolerations }}
enableServiceLinks: false
{{ include "bailiff.pullSecrets" .root }}
{{- $nobody := dict "runAsNonRoot" true "runAsUser" 65534 "runAsGroup" 65534 "seccompProfile" (dict "type" "RuntimeDefault") }}
securityContext: {{- include "bailiff.override" (dict "ours" $nobody "theirs" $controller.podSecurityContext) | nindent 2 }}
{{- with $controller.extraVolumes }}
volumes: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What the containers of the controller and of the cleanup share. */}}
{{- define "bailiff.controlContainer" -}}
{{- $controller := .Values.controller -}}
{{ include "bailiff.image" . }}
resources: {{- toYaml $controller.resources | nindent 2 }}
{{ include "bailiff.securityContext" (dict "theirs" $controller.securityContext) }}
{{- with $controller.extraVolumeMounts }}
volumeMounts: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
