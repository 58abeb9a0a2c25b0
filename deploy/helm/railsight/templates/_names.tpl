{{/* Always ends in "railsight": the alerts know the server by "railsight-server" in its job's name. */}}
{{- define "railsight.name" -}}
{{- $prefix := trimSuffix "railsight" .Release.Name | trunc 40 | replace "." "-" | trimSuffix "-" -}}
{{- list $prefix "railsight" | compact | join "-" -}}
{{- end }}

{{/* Takes (list $ COMPONENT), as do all templates that need one. */}}
{{- define "railsight.selector" -}}
{{- $root := first . -}}
app.kubernetes.io/name: railsight
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "railsight.labels" -}}
{{- $root := first . -}}
{{ include "railsight.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* The metadata of an object that is named after its component. Labels come last, so that more may follow. */}}
{{- define "railsight.metadata" -}}
{{- $root := first . -}}
name: {{ include "railsight.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "railsight.labels" . | nindent 2 }}
{{- end }}

{{- define "railsight.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "railsight.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "railsight.name" .)) }}
{{- end }}

{{- define "railsight.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "railsight.name" .)) }}
{{- end }}

{{- define "railsight.scheme" -}}
{{ ternary "https" "http" .Values.tls.enabled }}
{{- end }}

{{- define "railsight.serverHost" -}}
{{ include "railsight.name" . }}-server.{{ .Release.Namespace }}.svc
{{- end }}

{{/* What the certificate that the chart makes is for, as JSON. Loopback serves `kubectl port-forward`. */}}
{{- define "railsight.subjects" -}}
{{- $names := concat (list (include "railsight.serverHost" .) "localhost") .Values.tls.extraNames -}}
{{- toJson (dict "names" $names "addresses" (concat (list "127.0.0.1" "::1") .Values.tls.extraAddresses)) -}}
{{- end }}
