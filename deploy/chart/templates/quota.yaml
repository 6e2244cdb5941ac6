{{- $classes := include "bailiff.priorityClasses" . | fromYaml | values | compact | uniq | sortAlpha }}
{{- if and $classes (ne (toString .Values.priorityQuota) "false") }}
# GKE admits a pod of a critical priority class only where a quota names that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: bailiff-priority
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "admission") | nindent 4 }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: {{ toJson $classes }}}
{{- end }}
