{{- range $name, $spec := .Values.policies }}
{{- /* A null removes a policy that an earlier values file gave. */}}
{{- if kindIs "map" $spec }}
---
apiVersion: bailiff.dev/v1alpha1
kind: EvictionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "bailiff.labels" (list $ "policy") | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.approvalPolicy }}
---
apiVersion: bailiff.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: default
  labels: {{- include "bailiff.labels" (list $ "policy") | nindent 4 }}
spec: {{- toYaml . | nindent 2 }}
{{- end }}
