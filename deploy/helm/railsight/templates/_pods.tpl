{{/* What the Pods of all components share. Each takes (list $ COMPONENT). */}}

{{- define "railsight.podMetadata" -}}
{{- $root := first . -}}
{{- $own := get $root.Values (last .) -}}
labels:
  {{- include "railsight.labels" . | nindent 2 }}
  {{- with $own.podLabels }}{{ toYaml . | nindent 2 }}{{ end }}
annotations:
  kubectl.kubernetes.io/default-container: {{ last . }}
  checksum/config: {{ include "railsight.toml" . | sha256sum | quote }}
  {{- if eq (last .) "server" }}
  checksum/subjects: {{ include "railsight.subjects" $root | sha256sum | quote }}
  {{- end }}
  {{- with $own.podAnnotations }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "railsight.podSpec" -}}
{{- $root := first . -}}
{{- $own := get $root.Values (last .) -}}
serviceAccountName: {{ include "railsight.name" $root }}-{{ last . }}
automountServiceAccountToken: {{ eq (last .) "controller" }}
enableServiceLinks: false
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $own.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
nodeSelector:
  {{- toYaml (merge (dict) $own.nodeSelector (dict "kubernetes.io/os" "linux")) | nindent 2 }}
{{- with $own.affinity }}
affinity:
  {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  # Or nothing might be left to see the repair and lift the taint.
  - { key: railsight.io/fabric-problem, operator: Exists }
  {{- with $own.tolerations }}{{ toYaml . | nindent 2 }}{{ end }}
{{- if ne (last .) "agent" }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "railsight.selector" . | nindent 8 }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}
{{- end }}

{{/* Takes $ alone. */}}
{{- define "railsight.containerImage" -}}
image: {{ include "railsight.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes a list of capabilities. */}}
{{- define "railsight.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
  {{- with . }}
  add: {{ toJson . }}
  {{- end }}
{{- end }}

{{/* Takes a scheme. The first probe leaves time to migrate a large database. */}}
{{- define "railsight.probes" -}}
{{- $get := dict "path" "/healthz" "port" "http" "scheme" (upper .) | toJson -}}
startupProbe: { httpGet: {{ $get }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300 }
readinessProbe: { httpGet: {{ $get }}, periodSeconds: 5, timeoutSeconds: 5 }
livenessProbe: { httpGet: {{ $get }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }
{{- end }}

{{/* The server gets these too, so that `kubectl exec … -- railsight status` works. */}}
{{- define "railsight.env" -}}
{{- $root := first . -}}
{{- $own := get $root.Values (last .) -}}
- name: RAILSIGHT_SERVER
  value: {{ include "railsight.scheme" $root }}://{{ include "railsight.serverHost" $root }}:5028
{{- if $root.Values.tls.enabled }}
- { name: RAILSIGHT_CA_FILE, value: /etc/railsight/tls/ca.crt }
{{- end }}
- name: RAILSIGHT_LOG
  value: {{ include "railsight.logLevel" ($own.config | default $own).logLevel }}
{{- with $own.env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "railsight.mounts" -}}
{{- $root := first . -}}
- { name: config, mountPath: /etc/railsight/config, readOnly: true }
- { name: tokens, mountPath: /etc/railsight/tokens, readOnly: true }
{{- if $root.Values.tls.enabled }}
- { name: tls, mountPath: /etc/railsight/tls, readOnly: true }
{{- end }}
{{- range $index, $secret := (get $root.Values (last .)).secrets }}
- { name: secret-{{ $index }}, mountPath: {{ printf "/etc/railsight/secrets/%s" $secret | quote }}, readOnly: true }
{{- end }}
{{- end }}

{{/* Takes (list $ TOKENS COMPONENT). A Pod sees only the keys that it needs. */}}
{{- define "railsight.volumes" -}}
{{- $root := first . -}}
- name: config
  configMap:
    name: {{ include "railsight.name" $root }}-config
    items: [{ key: {{ last . }}.toml, path: railsight.toml }]
- name: tokens
  secret:
    secretName: {{ include "railsight.tokensSecret" $root | quote }}
    items:
      {{- range index . 1 }}
      - { key: {{ . }}, path: {{ . }} }
      {{- end }}
{{- if $root.Values.tls.enabled }}
- name: tls
  secret:
    secretName: {{ include "railsight.tlsSecret" $root | quote }}
    items:
      {{- range ternary (list "ca.crt" "tls.crt" "tls.key") (list "ca.crt") (eq (last .) "server") }}
      - { key: {{ . }}, path: {{ . }} }
      {{- end }}
{{- end }}
{{- range $index, $secret := (get $root.Values (last .)).secrets }}
- name: secret-{{ $index }}
  secret: { secretName: {{ quote $secret }} }
{{- end }}
{{- end }}

{{/* One that has no role stands in for `default`, which somebody may have given one. */}}
{{- define "railsight.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "railsight.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
