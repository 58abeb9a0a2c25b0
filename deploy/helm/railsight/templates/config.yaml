apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "railsight.metadata" (list . "config") | nindent 2 }}
data:
  {{- range list "agent" "controller" "server" }}
  {{ . }}.toml: |
    {{- include "railsight.toml" (list $ .) | trim | nindent 4 }}
  {{- end }}
  {{- with .Values.features.rdmaNeighbor.lldpd }}
  lldpd.conf: |
    configure lldp tx-interval {{ .txInterval | default 30 | int }}
  {{- end }}
