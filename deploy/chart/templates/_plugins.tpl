{{/* The enabled plugins that run as `runAs`, by name, with the defaults filled in. */}}
{{- define "bailiff.plugins" -}}
{{- $found := dict }}
{{- range $name, $plugin := .root.Values.plugins.run }}
{{- if and $plugin.enabled (eq ($plugin.runAs | default "DaemonSet") $.runAs) }}
{{- $_ := set $found $name $plugin }}
{{- end }}
{{- end }}
{{- toYaml $found }}
{{- end }}

{{/* A plugin's container, given root, name, plugin, the user that it runs as, and whether its socket is onHostPath. */}}
{{- define "bailiff.pluginContainer" -}}
{{- $guarded := ne .root.Values.plugins.auth "none" -}}
- name: plugin-{{ .name }}
  {{- if .plugin.image }}
  image: {{ quote .plugin.image }}
  imagePullPolicy: {{ .root.Values.image.pullPolicy }}
  {{- else if has .name (list "rss-overuse" "cpu-pressure" "numa-memory") }}
  {{- include "bailiff.image" .root | nindent 2 }}
  {{- else }}
  {{- fail (printf "plugins.run.%s.image is required" .name) }}
  {{- end }}
  {{- with .plugin.command }}
  command: {{ toJson . }}
  {{- end }}
  args: {{ toJson (.plugin.args | default list) }}
  env:
    - {name: BAILIFF_PLUGIN_DIR, value: /var/lib/bailiff/plugins}
    {{- if $guarded }}
    - {name: BAILIFF_PLUGIN_TOKEN_FILE, value: /var/run/bailiff/token}
    {{- end }}
  resources: {{- toYaml (.plugin.resources | default .root.Values.plugins.resources) | nindent 4 }}
  {{- $rights := dict "runAsUser" .user "runAsGroup" .user }}
  {{- /* SELinux lets no ordinary container make a socket in a folder of the node's. */}}
  {{- if .onHostPath }}{{ $_ := set $rights "seLinuxOptions" (dict "type" "spc_t") }}{{ end }}
  {{- include "bailiff.securityContext" (dict "ours" $rights "theirs" .root.Values.plugins.securityContext) | nindent 2 }}
  volumeMounts:
    - {name: sockets-{{ .name }}, mountPath: /var/lib/bailiff/plugins}
    {{- if $guarded }}
    - {name: token-{{ .name }}, mountPath: /var/run/bailiff, readOnly: true}
    {{- end }}
{{- end }}

{{/* The volume with a plugin's token. The API server does not accept a token of this audience. */}}
{{- define "bailiff.pluginToken" -}}
{{- $auth := .root.Values.plugins.auth }}
{{- if eq $auth "service-account" -}}
- name: token-{{ .name }}
  projected:
    sources:
      - serviceAccountToken: {audience: plugins.bailiff.dev, path: token}
{{- else if eq $auth "basic" -}}
- name: token-{{ .name }}
  secret:
    secretName: {{ required (printf "plugins.run.%s.tokenSecret is required" .name) .plugin.tokenSecret | quote }}
{{- end }}
{{- end }}

{{/* Lets a service account register under one name. */}}
{{- define "bailiff.pluginGrant" -}}
{{- if eq .root.Values.plugins.auth "service-account" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-plugin-{{ .name }}
  labels: {{- include "bailiff.labels" (list .root "plugin") | nindent 4 }}
rules:
  - apiGroups: [bailiff.dev]
    resources: [plugins]
    resourceNames: [{{ quote .name }}]
    verbs: [register]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-plugin-{{ .name }}
  labels: {{- include "bailiff.labels" (list .root "plugin") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-plugin-{{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
{{- end }}
