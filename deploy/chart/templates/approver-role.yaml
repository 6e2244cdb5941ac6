# Bound to nobody. Bind it to whoever may decide suggestions, in one namespace or in all.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-approver
  labels: {{- include "bailiff.labels" (list $ "approver") | nindent 4 }}
rules:
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions]
    verbs: [get, list, watch]
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions/status]
    verbs: [get, patch, update]
