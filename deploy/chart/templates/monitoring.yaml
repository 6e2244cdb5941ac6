{{- $monitoring := .Values.monitoring }}
{{- $ours := include "bailiff.labels" (list $ "monitoring") | fromYaml }}
{{- with $monitoring.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: bailiff
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict .labels $ours | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [agent, controller]}
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: app
          replacement: bailiff-$1
{{- end }}
{{- end }}
{{- with $monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: bailiff
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict .labels $ours | toYaml | nindent 4 }}
{{- $group := first ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- $options := . }}
{{- range $group.rules }}
{{- if and .alert $options.runbookUrl }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $options.runbookUrl .annotations.runbook) }}
{{- end }}
{{- if not (has .alert $options.disabled) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
{{- with $monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bailiff-dashboard
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict .labels $ours | toYaml | nindent 4 }}
data:
  bailiff.json: | {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
