apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-records
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "records") | nindent 4 }}
rules:
  - apiGroups: [bailiff.dev]
    resources: [evictionrecords]
    verbs: [create, get, list, delete]
  # What becomes known later: the room afterwards, and a suggestion's outcome.
  - apiGroups: [bailiff.dev]
    resources: [evictionrecords/status]
    verbs: [patch]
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
