{{- $monitoring := .Values.monitoring }}
{{- with $monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "railsight.metadata" (list $ "server") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "railsight.selector" (list $ "server") | nindent 6 }}
  endpoints:
    - port: api
      scheme: {{ include "railsight.scheme" $ }}
      interval: {{ .interval }}
      scrapeTimeout: {{ .scrapeTimeout }}
      # Every replica gives the leader's metrics. Targets that come out alike are scraped once.
      relabelings:
        - { action: replace, targetLabel: __address__, replacement: "{{ include "railsight.serverHost" $ }}:5028" }
        - { action: labeldrop, regex: pod|container }
      authorization:
        credentials: { name: {{ include "railsight.tokensSecret" $ | quote }}, key: read-token }
      {{- if $.Values.tls.enabled }}
      tlsConfig:
        ca:
          secret: { name: {{ include "railsight.tlsSecret" $ | quote }}, key: ca.crt }
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "railsight.metadata" (list $ "agent") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "railsight.selector" (list $ "agent") | nindent 4 }}
  ports:
    - { name: metrics, port: {{ int $.Values.features.rdmaLatencyDetection.metrics.port }}, targetPort: http }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "railsight.metadata" (list $ "agent") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "railsight.selector" (list $ "agent") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      scrapeTimeout: {{ .scrapeTimeout }}
      {{- if not .allSeries }}
      {{- $example := $.Files.Get "files/prometheus/prometheus.yml" | fromYaml }}
      {{- range $example.scrape_configs }}
      {{- with .metric_relabel_configs }}
      metricRelabelings:
        {{- range . }}
        - { sourceLabels: {{ toJson .source_labels }}, regex: {{ quote .regex }}, action: {{ .action }} }
        {{- end }}
      {{- end }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}

{{- with $monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "railsight.metadata" (list $ "rules") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $rules := required "files/prometheus must be a link to deploy/prometheus" ($.Files.Get "files/prometheus/rules.yml") }}
  {{- replace "docs/alerts.md" .runbookUrl $rules | nindent 2 }}
{{- end }}
{{- end }}

{{- with $monitoring.dashboards }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "railsight.metadata" (list $ "dashboards") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- $files := $.Files.Glob "files/grafana/*.json" }}
  {{- if not $files }}{{ fail "files/grafana must be a link to deploy/grafana" }}{{ end }}
  {{- $files.AsConfig | nindent 2 }}
{{- end }}
{{- end }}
