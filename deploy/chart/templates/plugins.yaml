{{- range $name, $plugin := include "bailiff.plugins" (dict "root" . "runAs" "sidecar") | fromYaml }}
{{- include "bailiff.pluginGrant" (dict "root" $ "name" $name "account" "bailiff-agent") }}
{{- end }}
{{- range $name, $plugin := include "bailiff.plugins" (dict "root" . "runAs" "DaemonSet") | fromYaml }}
{{- $account := print "bailiff-plugin-" $name }}
{{- $this := dict "root" $ "name" $name "plugin" $plugin "account" $account "user" 0 "onHostPath" true }}
{{- include "bailiff.pluginGrant" $this }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "plugin") | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "plugin") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "bailiff.selector" "plugin" | nindent 6 }}
      bailiff.dev/plugin: {{ quote $name }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "bailiff.labels" (list $ "plugin" $.Values.agent.podLabels) | nindent 8 }}
        bailiff.dev/plugin: {{ quote $name }}
    spec:
      serviceAccountName: {{ $account }}
      {{- include "bailiff.agentPlacement" $ | nindent 6 }}
      {{- with pick $plugin.needs "hostPID" "hostNetwork" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      enableServiceLinks: false
      {{- include "bailiff.pullSecrets" $ | nindent 6 }}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      # Root, since the kubelet makes the folder for root alone.
      containers: {{- include "bailiff.pluginContainer" $this | nindent 8 }}
      volumes:
        # A folder of its own, out of the other plugins' reach.
        - name: sockets-{{ $name }}
          hostPath:
            path: {{ printf "%s/%s" (required "plugins.directory is required for a DaemonSet" $.Values.plugins.directory) $name | quote }}
            type: DirectoryOrCreate
        {{- include "bailiff.pluginVolumes" $this | nindent 8 }}
{{- end }}
