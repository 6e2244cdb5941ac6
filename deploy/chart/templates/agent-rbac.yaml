apiVersion: v1
kind: ServiceAccount
metadata:
  name: bailiff-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "agent") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-agent
  labels: {{- include "bailiff.labels" (list $ "agent") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- if not .Values.agent.suggestOnly }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # DisruptionTarget on a killed pod, and an eviction notice.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # containerLimits.resize
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  {{- end }}
  # Only while containerLimits has a namespaceSelector.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The patch counts a repeat.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The node's pressure conditions.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # The node's labels choose its policy; the patch sets taints.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # To find the Deployment that gets a victim's Event.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [bailiff.dev]
    resources: [evictionpolicies, evictionpauses]
    verbs: [list, watch]
  # Not their status, which holds the decision.
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions]
    verbs: [list, watch, create, patch]
  # Each EvictionRecord's copy in its pod's namespace.
  - apiGroups: [bailiff.dev]
    resources: [podincidents]
    verbs: [create, delete]
  - apiGroups: [bailiff.dev]
    resources: [podincidents/status]
    verbs: [patch]
  # For a cloud's termination notice.
  - apiGroups: [bailiff.dev]
    resources: [nodemaintenances]
    verbs: [list, watch{{ if not .Values.agent.suggestOnly }}, create, patch, delete{{ end }}]
  # For EvictionRecords, and for what plugins are told.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  {{- if eq .Values.plugins.auth "service-account" }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-agent
  labels: {{- include "bailiff.labels" (list $ "agent") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-agent}
subjects:
  - kind: ServiceAccount
    name: bailiff-agent
    namespace: {{ .Release.Namespace }}
