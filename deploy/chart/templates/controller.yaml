{{- $controller := .Values.controller -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bailiff-controller
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels: {{- include "bailiff.selector" "controller" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bailiff.labels" (list $ "controller" $controller.podLabels) | nindent 8 }}
      {{- with $controller.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bailiff.controlPod" (dict "root" . "account" "bailiff-controller") | nindent 6 }}
      {{- with (include "bailiff.priorityClasses" . | fromYaml).controller }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- $own := dict "matchLabels" (include "bailiff.selector" "controller" | fromYaml) }}
      {{- $apart := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $own) }}
      {{- $affinity := dict "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $apart)) }}
      affinity: {{- include "bailiff.override" (dict "ours" $affinity "theirs" $controller.affinity) | nindent 8 }}
      {{- with $controller.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ include "bailiff.override" (dict "ours" (dict "labelSelector" $own) "theirs" .) | nindent 10 | trim }}
        {{- end }}
      {{- end }}
      containers:
        - name: controller
          {{- include "bailiff.controlContainer" . | nindent 10 }}
          command: [/bailiff, controller]
          args:
            - --listen={{ .Values.listenAddress }}:9744
            - --log-format={{ .Values.log.format }}
          env:
            {{- include "bailiff.env" . | nindent 12 }}
            {{- with $controller.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9744}
          {{- include "bailiff.probes" . | nindent 10 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bailiff-controller
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "controller") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "bailiff.selector" "controller" | nindent 6 }}
