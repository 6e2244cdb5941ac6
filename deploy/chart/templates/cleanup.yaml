{{- /* After `helm uninstall`: the agents lose their rights as they stop, so they cannot tidy up themselves. */}}
{{- define "bailiff.cleanupMetadata" -}}
name: bailiff-cleanup
labels: {{- include "bailiff.labels" "cleanup" | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if .Values.cleanupOnUninstall }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "bailiff.cleanupMetadata" 0 | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "bailiff.cleanupMetadata" 0 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
  - {apiGroups: [bailiff.dev], resources: [nodemaintenances], verbs: [get, list, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "bailiff.cleanupMetadata" 0 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-cleanup}
subjects:
  - {kind: ServiceAccount, name: bailiff-cleanup, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "bailiff.cleanupMetadata" 1 | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  activeDeadlineSeconds: 240
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "bailiff.labels" "cleanup" | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "bailiff.controlPod" (dict "root" . "account" "bailiff-cleanup") | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "bailiff.image" . | nindent 10 }}
          command: [/bailiff, cleanup, --wait=60s, {{ print "--namespace=" .Release.Namespace | quote }}]
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          {{- include "bailiff.noPrivileges" . | nindent 10 }}
{{- end }}
