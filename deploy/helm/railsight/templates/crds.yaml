{{- /* Not in crds/, which Helm never upgrades and no value can turn off. */ -}}
{{- if .Values.crds.install }}
{{- range $_, $file := .Files.Glob "files/crds/*.yaml" }}
{{- $definition := toString $file | fromYaml }}
{{- /* Deleting a definition deletes its objects, which others may read. */}}
{{- $_ := merge $definition.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
