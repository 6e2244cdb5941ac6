{{/* A component's own labels, given its name. The CLI finds agents by them, and agents spare pods that carry them. */}}
{{- define "bailiff.selector" -}}
app.kubernetes.io/name: bailiff
app.kubernetes.io/part-of: bailiff
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* All labels of an object, given a list: root, the component, and any maps of more labels. Its own labels win. */}}
{{- define "bailiff.labels" -}}
{{- $labels := dict }}
{{- range concat (list (first .).Values.commonLabels) (slice . 2) (list (include "bailiff.selector" (index . 1) | fromYaml)) }}
{{- range $key, $value := . }}{{ $_ := set $labels $key $value }}{{ end }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{- define "bailiff.image" -}}
{{- $image := .Values.image }}
{{- $version := ternary (print "@" $image.digest) (print ":" ($image.tag | default .Chart.AppVersion)) (not (empty $image.digest)) -}}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "bailiff.pullSecrets" -}}
imagePullSecrets:
{{- range .Values.image.pullSecrets }}
  - name: {{ quote . }}
{{- else }} []
{{- end }}
{{- end }}

{{- define "bailiff.env" -}}
- name: POD_NAMESPACE
  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
- name: RUST_LOG
  value: {{ quote .Values.log.level }}
{{- end }}

{{- define "bailiff.probes" -}}
# Only so that the pod is ready at once, and the other probes can be rare.
startupProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 86400
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 5
{{- end }}

{{/* The start of an admission policy and its binding, given root and its name. `spec` is left open. */}}
{{- define "bailiff.admission" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels: {{- include "bailiff.labels" (list .root "admission") | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
  {{- with .paramRef }}
  paramRef: {{ . }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels: {{- include "bailiff.labels" (list .root "admission") | nindent 4 }}
spec:
  failurePolicy: Fail
{{- end }}
