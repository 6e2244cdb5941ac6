apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-records
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "records") | nindent 4 }}
rules:
  - apiGroups: [bailiff.dev]
    resources: [evictionrecords]
    verbs: [create, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-records
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "records") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-records}
subjects:
  {{- range list "bailiff-agent" "bailiff-controller" }}
  - kind: ServiceAccount
    name: {{ . }}
    namespace: {{ $.Release.Namespace }}
  {{- end }}
