{{- /* After `helm uninstall`: the agents lose their rights as they stop, so they cannot tidy up themselves. */}}
{{- define "bailiff.cleanupMetadata" -}}
name: bailiff-cleanup
labels: {{- include "bailiff.labels" (list .root "cleanup") | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote .weight }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if .Values.cleanupOnUninstall }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "bailiff.cleanupMetadata" (dict "root" . "weight" 0) | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "bailiff.cleanupMetadata" (dict "root" . "weight" 0) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
  - {apiGroups: [bailiff.dev], resources: [nodemaintenances], verbs: [get, list, patch, delete]}
  {{- include "bailiff.constraintRule" (dict "root" . "name" "nonroot-v2") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "bailiff.cleanupMetadata" (dict "root" . "weight" 0) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-cleanup}
subjects:
  - {kind: ServiceAccount, name: bailiff-cleanup, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "bailiff.cleanupMetadata" (dict "root" . "weight" 1) | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  activeDeadlineSeconds: 240
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "bailiff.labels" (list $ "cleanup" .Values.controller.podLabels) | nindent 8 }}
    spec:
      # No priority class: the quota that admits one is gone by now.
      restartPolicy: Never
      {{- include "bailiff.controlPod" (dict "root" . "account" "bailiff-cleanup") | nindent 6 }}
      {{- with (.Values.controller.affinity | default dict).nodeAffinity }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      containers:
        - name: cleanup
          {{- include "bailiff.controlContainer" . | nindent 10 }}
          command: [/bailiff, cleanup, --wait=60s, {{ print "--namespace=" .Release.Namespace | quote }}]
          {{- with .Values.controller.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
