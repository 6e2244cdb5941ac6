{{- $agent := .Values.agent }}
{{- $acts := not $agent.suggestOnly }}
{{- $signal := and $acts (eq $agent.kill "signal") }}
{{- /* An upgrade that reuses the values of an older chart has no such key. */}}
{{- $inspects := and $signal (ne (toString $agent.findDeletedFiles) "false") }}
{{- $throttles := and $acts $agent.throttle }}
{{- $notices := and $acts $agent.evictionNotices | default dict }}
{{- $root := or $acts $agent.suggestAsRoot }}
{{- $plugins := .Values.plugins }}
{{- $sidecars := include "bailiff.plugins" (dict "root" . "runAs" "sidecar") | fromYaml }}
{{- $platform := include "bailiff.platform" . | fromYaml }}
{{- $disks := values $platform.paths | compact | uniq | sortAlpha -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bailiff-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "bailiff.labels" (list $ "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "bailiff.selector" "agent" | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ .Values.agent.maxUnavailable }}}
  template:
    metadata:
      labels: {{- include "bailiff.labels" (list $ "agent" $agent.podLabels) | nindent 8 }}
      annotations:
        # The controller writes no policy's status while an agent runs that lacks this.
        bailiff.dev/reads-policy-status: "true"
        {{- with $agent.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: bailiff-agent
      # Mounted below, in the agent alone: a sidecar must not have its rights.
      automountServiceAccountToken: false
      {{- with (include "bailiff.priorityClasses" . | fromYaml).agent }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "bailiff.agentPlacement" . | nindent 6 }}
      hostPID: {{ $signal }}
      hostNetwork: {{ $agent.hostNetwork }}
      enableServiceLinks: false
      {{- include "bailiff.pullSecrets" . | nindent 6 }}
      {{- /* The agent overrides no file permission, and reaches a non-root plugin's socket by this group. */}}
      {{- $pod := dict "seccompProfile" (dict "type" "RuntimeDefault") "supplementalGroups" (list 65532) }}
      securityContext: {{- include "bailiff.override" (dict "ours" $pod "theirs" $agent.podSecurityContext) | nindent 8 }}
      containers:
        - name: agent
          {{- include "bailiff.image" . | nindent 10 }}
          command: [/bailiff, agent]
          args:
            - --listen={{ .Values.listenAddress }}:9743
            - --log-format={{ .Values.log.format }}
            {{- if $agent.suggestOnly }}
            - --suggest-only
            {{- end }}
            {{- if $throttles }}
            - --throttle
            {{- end }}
            {{- if $notices.annotation }}
            - --eviction-notice-annotation
            {{- end }}
            {{- if $notices.directory }}
            - --eviction-notice-dir=/eviction-notices
            {{- end }}
            {{- if $platform.autoscalerTaints }}
            - --autoscaler-taints
            {{- end }}
            - --state-dir=/state
            - --cgroup-root=/host/cgroup
            - --proc-root={{ ternary "/proc" "/host/proc" $signal }}
            - {{ print "--nodefs-path=" $platform.paths.nodefs | quote }}
            - {{ print "--imagefs-path=" $platform.paths.imagefs | quote }}
            - {{ print "--pod-logs-path=" $platform.paths.podLogs | quote }}
            {{- with $platform.paths.containerfs }}
            - {{ print "--containerfs-path=" . | quote }}
            {{- end }}
            {{- with $agent.metadataUrl }}
            - {{ print "--metadata-url=" . | quote }}
            {{- end }}
            {{- with $agent.metricPodLabels }}
            - {{ print "--metric-pod-labels=" (join "," .) | quote }}
            {{- end }}
            {{- if or $plugins.directory $sidecars }}
            - --plugin-dir=/plugins
            - --plugin-interval={{ $plugins.interval }}
            - --plugin-auth={{ $plugins.auth }}
            {{- if eq $plugins.auth "basic" }}
            - --plugin-users=/plugin-users
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- include "bailiff.env" . | nindent 12 }}
            {{- with $agent.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9743}
          {{- include "bailiff.probes" . | nindent 10 }}
          resources: {{- toYaml $agent.resources | nindent 12 }}
          {{- $rights := dict "runAsUser" (ternary 0 65534 $root) }}
          {{- if $root }}
          {{- /* To measure other users' folders, and to stay in memory while the node thrashes. */}}
          {{- $add := list "DAC_READ_SEARCH" "IPC_LOCK" }}
          {{- if $signal }}{{ $add = append $add "KILL" }}{{ end }}
          {{- /* To measure deleted files that pods have open. */}}
          {{- if $inspects }}{{ $add = append $add "SYS_PTRACE" }}{{ end }}
          {{- /* To name the process and the limit of each OOM kill. */}}
          {{- if ne (toString $agent.readKernelLog) "false" }}{{ $add = append $add "SYSLOG" }}{{ end }}
          {{- $_ := set $rights "capabilities" (dict "add" $add "drop" (list "ALL")) }}
          {{- /* SELinux keeps an ordinary container from other pods' processes, cgroups and folders. */}}
          {{- $_ := set $rights "seLinuxOptions" (dict "type" "spc_t") }}
          {{- end }}
          {{- /* The runtime's AppArmor profile may signal only processes that have the same profile. */}}
          {{- if $signal }}{{ $_ := set $rights "appArmorProfile" (dict "type" "Unconfined") }}{{ end }}
          {{- include "bailiff.securityContext" (dict "ours" $rights "theirs" $agent.securityContext) | nindent 10 }}
          volumeMounts:
            - {name: api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: cgroup, mountPath: /host/cgroup, readOnly: {{ and (or $signal $agent.suggestOnly) (not $throttles) }}}
            {{- if not $signal }}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            {{- end }}
            # Without propagation, this pod would keep other pods' volumes mounted after they end.
            {{- range $index, $path := $disks }}
            - name: disk-{{ $index }}
              mountPath: {{ quote $path }}
              readOnly: true
              mountPropagation: HostToContainer
            {{- end }}
            {{- if $notices.directory }}
            - {name: eviction-notices, mountPath: /eviction-notices}
            {{- end }}
            {{- if $plugins.directory }}
            - {name: plugins, mountPath: /plugins/host, readOnly: true}
            {{- end }}
            {{- if eq $plugins.auth "basic" }}
            - {name: plugin-users, mountPath: /plugin-users, readOnly: true}
            {{- end }}
            {{- range $name, $_ := $sidecars }}
            - {name: sockets-{{ $name }}, mountPath: /plugins/sidecars/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with $agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- range $name, $plugin := $sidecars }}
        {{- include "bailiff.pluginContainer" (dict "root" $ "name" $name "plugin" $plugin "user" 65532) | nindent 8 }}
        {{- end }}
      volumes:
        - name: api-access
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
        # The kill journal and the checkpoint. In memory, so that a full disk cannot stop a write.
        - name: state
          {{- if and $root $agent.stateDir }}
          hostPath: {path: {{ printf "%s/%s" $agent.stateDir .Release.Namespace | quote }}, type: DirectoryOrCreate}
          {{- else }}
          # Only root may write to a folder that the kubelet makes on the node. No size limit: the
          # kubelet would enforce it by evicting the agent.
          emptyDir: {medium: Memory}
          {{- end }}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        {{- if not $signal }}
        - name: proc
          hostPath: {path: /proc, type: Directory}
        {{- end }}
        {{- range $index, $path := $disks }}
        - name: disk-{{ $index }}
          hostPath: {path: {{ quote $path }}, type: Directory}
        {{- end }}
        {{- with $notices.directory }}
        - name: eviction-notices
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with $plugins.directory }}
        - name: plugins
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if eq $plugins.auth "basic" }}
        # If it is missing, every plugin is refused, and the agent still starts.
        - name: plugin-users
          secret: {secretName: {{ quote $plugins.usersSecret }}, optional: true}
        {{- end }}
        {{- range $name, $plugin := $sidecars }}
        # No size limit: the kubelet would enforce it on the whole pod.
        - name: sockets-{{ $name }}
          emptyDir: {medium: Memory}
        {{- include "bailiff.pluginVolumes" (dict "root" $ "name" $name "plugin" $plugin) | nindent 8 }}
        {{- end }}
        {{- with $agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
