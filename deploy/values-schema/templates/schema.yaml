{{- /* base.json, with the specs of the CRDs that deploy/manifests copies beside it. */}}

{{- /* Turns a CRD's schema into JSON Schema, in place. Its CEL rules stay with the API server. */}}
{{- define "convert" }}
  {{- $types := ternary (list "integer" "string") (list .type) (hasKey . "x-kubernetes-int-or-string") }}
  {{- /* The API server drops a null, and a null is how Helm removes a value. */}}
  {{- $_ := set . "type" (append $types "null") }}
  {{- if .enum }}{{ $_ := set . "enum" (append .enum nil) }}{{ end }}
  {{- range keys . }}
    {{- if or (hasPrefix "x-kubernetes-" .) (has . (list "description" "format" "default")) }}{{ $_ := unset $ . }}{{ end }}
  {{- end }}
  {{- range .properties }}{{ include "convert" . }}{{ end }}
  {{- with .items }}{{ include "convert" . }}{{ end }}
  {{- with .additionalProperties }}{{ include "convert" . }}{{ end }}
  {{- if .properties }}{{ $_ := set . "additionalProperties" false }}{{ end }}
{{- end }}

{{- $schema := .Files.Get "base.json" | mustFromJson }}
{{- range list "evictionpolicies" "approvalpolicies" }}
  {{- $crd := $.Files.Get (printf "specs/%s.yaml" .) | fromYaml }}
  {{- $spec := (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec }}
  {{- include "convert" $spec }}
  {{- $_ := set $schema.definitions $crd.spec.names.kind $spec }}
{{- end }}
{{- $_ := set $schema.properties.platform "enum" (.Files.Get "specs/platforms.yaml" | fromYaml | keys | sortAlpha | concat (list "")) }}
{{- $_ := set $schema "$comment" "Written by `make manifests` from deploy/values-schema and the CRDs." }}
{{ toPrettyJson $schema }}
