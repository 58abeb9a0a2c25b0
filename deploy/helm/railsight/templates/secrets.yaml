{{- /* What the cluster already holds is written again, so that an upgrade locks nobody out. */ -}}
{{- if not .Values.tokens.existingSecret }}
{{- $held := (lookup "v1" "Secret" .Release.Namespace (include "railsight.tokensSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "railsight.metadata" (list . "tokens") | nindent 2 }}
data:
  {{- range list "token" "agent-token" "read-token" }}
  {{ . }}: {{ get $held . | default (randAlphaNum 43 | b64enc) | quote }}
  {{- end }}
{{- end }}

{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "railsight.tlsSecret" .) }}
{{- $held := $old.data | default dict }}
{{- $subjects := include "railsight.subjects" . }}
{{- if ne $subjects (dig "metadata" "annotations" "railsight.io/subjects" "" $old) }}
  {{- /* New names get a new certificate from the same authority, which clients already trust. */}}
  {{- $authority := "" }}
  {{- if hasKey $held "ca.key" }}
    {{- $authority = buildCustomCert (get $held "ca.crt") (get $held "ca.key") }}
  {{- else }}
    {{- $authority = genCAWithKey "railsight authority" 3650 (genPrivateKey "ecdsa") }}
  {{- end }}
  {{- $for := fromJson $subjects }}
  {{- $leaf := genSignedCertWithKey "railsight" $for.addresses $for.names 3650 $authority (genPrivateKey "ecdsa") }}
  {{- $held = dict "ca.crt" (b64enc $authority.Cert) "ca.key" (b64enc $authority.Key)
        "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "railsight.metadata" (list . "tls") | nindent 2 }}
  annotations:
    railsight.io/subjects: {{ quote $subjects }}
type: kubernetes.io/tls
data:
  {{- toYaml $held | nindent 2 }}
{{- end }}
