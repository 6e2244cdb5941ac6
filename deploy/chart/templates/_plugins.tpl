{{/* The enabled plugins that run as `runAs`, by name, each with its command and what it `needs` from the node. */}}
{{- define "bailiff.plugins" -}}
{{- $found := dict }}
{{- $shipped := .root.Files.Get "files/plugins.yaml" | fromYaml }}
{{- range $name, $plugin := .root.Values.plugins.run }}
{{- if and $plugin.enabled (eq ($plugin.runAs | default "DaemonSet") $.runAs) }}
{{- $filled := dict "needs" dict }}
{{- /* A user's own program gets no privilege for having the name of a shipped one. */}}
{{- $ours := or (not $plugin.image) (eq (first ($plugin.command | default (list ""))) "/bailiff-plugins") }}
{{- if and $ours (hasKey $shipped $name) }}
{{- $filled = dict "needs" (get $shipped $name) "command" ($plugin.command | default (list "/bailiff-plugins" $name)) }}
{{- else if not $plugin.image }}
{{- fail (printf "plugins.run.%s.image is required" $name) }}
{{- end }}
{{- $beyondSidecar := omit $filled.needs "mounts" | keys | sortAlpha }}
{{- if and $beyondSidecar (eq $.runAs "sidecar") }}
{{- fail (printf "plugins.run.%s.runAs must be DaemonSet: the plugin needs its own %s, which a sidecar cannot have" $name (join ", " $beyondSidecar)) }}
{{- end }}
{{- $_ := set $found $name (merge $filled $plugin) }}
{{- end }}
{{- end }}
{{- toYaml $found }}
{{- end }}

{{/* A plugin's container, given root, name, plugin, the user that it runs as, and whether its socket is onHostPath. */}}
{{- define "bailiff.pluginContainer" -}}
{{- $guarded := ne .root.Values.plugins.auth "none" }}
{{- $needs := .plugin.needs }}
{{- $args := list }}
{{- range $folder, $_ := $needs.mounts }}{{ $args = append $args (printf "--%s-root=/host/%s" $folder $folder) }}{{ end -}}
- name: plugin-{{ .name }}
  {{- if .plugin.image }}
  image: {{ quote .plugin.image }}
  imagePullPolicy: {{ .root.Values.image.pullPolicy }}
  {{- else }}
  {{- include "bailiff.image" .root | nindent 2 }}
  {{- end }}
  {{- with .plugin.command }}
  command: {{ toJson . }}
  {{- end }}
  args: {{ toJson (concat $args (.plugin.args | default list) | default list) }}
  env:
    - {name: BAILIFF_PLUGIN_DIR, value: /var/lib/bailiff/plugins}
    {{- if $guarded }}
    - {name: BAILIFF_PLUGIN_TOKEN_FILE, value: /var/run/bailiff/token}
    {{- end }}
  resources: {{- toYaml (.plugin.resources | default .root.Values.plugins.resources) | nindent 4 }}
  {{- $rights := dict "runAsUser" .user "runAsGroup" .user }}
  {{- /* SELinux lets no ordinary container make a socket in a folder of the node's, or read other pods' processes. */}}
  {{- if or .onHostPath $needs.mounts }}{{ $_ := set $rights "seLinuxOptions" (dict "type" "spc_t") }}{{ end }}
  {{- with $needs.capabilities }}{{ $_ := set $rights "capabilities" (dict "add" . "drop" (list "ALL")) }}{{ end }}
  {{- with $needs.appArmor }}{{ $_ := set $rights "appArmorProfile" (dict "type" .) }}{{ end }}
  {{- include "bailiff.securityContext" (dict "ours" $rights "theirs" .root.Values.plugins.securityContext) | nindent 2 }}
  volumeMounts:
    - {name: sockets-{{ .name }}, mountPath: /var/lib/bailiff/plugins}
    {{- if $guarded }}
    - {name: token-{{ .name }}, mountPath: /var/run/bailiff, readOnly: true}
    {{- end }}
    {{- range $folder, $_ := $needs.mounts }}
    - {name: host-{{ $folder }}-{{ $.name }}, mountPath: /host/{{ $folder }}, readOnly: true}
    {{- end }}
{{- end }}

{{/* A plugin's volumes, other than the one for its socket. */}}
{{- define "bailiff.pluginVolumes" -}}
{{- include "bailiff.pluginToken" . }}
{{- range $folder, $path := .plugin.needs.mounts }}
- name: host-{{ $folder }}-{{ $.name }}
  hostPath: {path: {{ $path }}, type: Directory}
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
