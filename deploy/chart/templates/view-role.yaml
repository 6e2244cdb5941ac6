# Part of the built-in roles view, edit and admin. Neither kind tells of another namespace's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-view
  labels: {{- include "bailiff.labels" (list $ "view") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [bailiff.dev]
    resources: [podincidents, evictionsuggestions]
    verbs: [get, list, watch]
