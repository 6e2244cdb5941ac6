{{- $options := .Values.networkPolicy | default dict }}
{{- if $options.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bailiff
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "network") | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: bailiff
  policyTypes: [Ingress{{ if $options.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 9743}, {port: 9744}]
      {{- with $options.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with $options.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
