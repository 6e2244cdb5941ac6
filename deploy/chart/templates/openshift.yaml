{{- /* OpenShift's default constraint allows no host path, and only UIDs from the namespace's range. */}}
{{- $onNodes := list "bailiff-agent" }}
{{- range $name, $_ := include "bailiff.plugins" (dict "root" . "runAs" "DaemonSet") | fromYaml }}
{{- $onNodes = append $onNodes (print "bailiff-plugin-" $name) }}
{{- end }}
{{- range $constraint, $accounts := dict "privileged" $onNodes "nonroot-v2" (list "bailiff-controller") }}
{{- with include "bailiff.constraintRule" (dict "root" $ "name" $constraint) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-scc-{{ $constraint }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "admission") | nindent 4 }}
rules: {{- nindent 2 . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-scc-{{ $constraint }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "admission") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-scc-{{ $constraint }}}
subjects:
  {{- range $accounts }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ quote $.Release.Namespace }}}
  {{- end }}
{{- end }}
{{- end }}
