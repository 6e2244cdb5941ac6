apiVersion: v1
kind: ServiceAccount
metadata:
  name: bailiff-controller
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-controller
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [list, watch]
  # To find the Deployment that gets a victim's Event.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [bailiff.dev]
    resources: [evictionpolicies, approvalpolicies]
    verbs: [list, watch]
  - apiGroups: [bailiff.dev]
    resources: [evictionpolicies/status]
    verbs: [patch]
  - apiGroups: [bailiff.dev]
    resources: [evictionpauses]
    verbs: [list, watch, create]
  # Admission asks for `execute` before it lets anyone write more of the status than a decision.
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions]
    verbs: [list, watch, delete, execute]
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions/status]
    verbs: [patch]
  # Each EvictionRecord's copy in its pod's namespace.
  - apiGroups: [bailiff.dev]
    resources: [podincidents]
    verbs: [create, list, delete]
  - apiGroups: [bailiff.dev]
    resources: [podincidents/status]
    verbs: [patch]
  # To mark a pod DisruptionTarget before it is deleted, as an eviction does, and to tell a surged
  # Deployment which pod to remove.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # The rest is for drains.
  - apiGroups: [bailiff.dev]
    resources: [nodemaintenances]
    verbs: [list, watch, patch, delete]
  - apiGroups: [bailiff.dev]
    resources: [nodemaintenances/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    verbs: [patch]
  # The kubelets' heartbeats tell a dead node from one that only looks dead after an outage.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-controller
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-controller}
subjects:
  - kind: ServiceAccount
    name: bailiff-controller
    namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-controller
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bailiff-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-controller
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-controller}
subjects:
  - kind: ServiceAccount
    name: bailiff-controller
    namespace: {{ .Release.Namespace }}
