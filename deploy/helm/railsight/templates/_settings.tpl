{{/* All of railsight.toml, as JSON: what the other values imply, and then `settings` over it. */}}
{{- define "railsight.settings" -}}
{{- $latency := .Values.features.rdmaLatencyDetection -}}
{{- $neighbor := .Values.features.rdmaNeighbor -}}
{{- $given := .Values.settings -}}
{{- $name := include "railsight.name" . -}}
{{- $everywhere := ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- $agentToken := "/etc/railsight/tokens/agent-token" -}}

{{- $server := dict "listen" (printf "%s:5028" $everywhere) "data" "/var/lib/railsight"
      "agent_token_file" $agentToken "read_token_file" "/etc/railsight/tokens/read-token" -}}
{{- if .Values.tls.enabled -}}
  {{- $_ := merge $server (dict "tls_cert" "/etc/railsight/tls/tls.crt" "tls_key" "/etc/railsight/tls/tls.key") -}}
{{- end -}}

{{- $networks := list -}}
{{- range $network := list "gpu" "storage" -}}
  {{- if and $latency.enabled (get $latency (printf "%sNetwork" $network)).enabled -}}
    {{- $networks = append $networks $network -}}
  {{- end -}}
{{- end -}}

{{- $flows := dict -}}
{{- range .Values.server.flowPorts -}}
  {{- $_ := set $flows "listen" (append ($flows.listen | default list) (printf "%s:%d" $everywhere (int .))) -}}
{{- end -}}

{{- $agent := dict "listen" (printf "%s:%d" $everywhere (int $latency.metrics.port))
      "probe_ports" $latency.testServerPorts "workers" $latency.workers "sweep" .Values.agent.sweep -}}
{{- with $neighbor.gpuRdmaNicFilter }}{{ $_ := set $agent "nics" . }}{{ end -}}
{{- with $neighbor.storageRdmaNicFilter }}{{ $_ := set $agent "storage_nics" . }}{{ end -}}

{{- $unifabric := dig "kube" "unifabric" .Values.crds.install $given -}}
{{- $kube := dict "listen" (printf "%s:5030" $everywhere) "unifabric" $unifabric
      "unifabric_groups" (and $unifabric $neighbor.enabled $neighbor.enableScaleOutLeafGroup) -}}

{{- $runner := dict -}}
{{- if and (dig "bandwidth" "schedule" "" $given) (not (dig "runner" "reserve" "" $given)) -}}
  {{- if not .Values.controller.enabled -}}
    {{- fail "settings.bandwidth.schedule needs the controller to reserve GPUs: set controller.enabled, or a hook of your own in settings.runner.reserve" -}}
  {{- end -}}
  {{- $_ := merge $kube (dict "reserve_image" (include "railsight.image" .)
        "reserve_priority_class" (printf "%s-reservation" $name) "reserve_token_file" $agentToken) -}}
  {{- $controller := printf "http://%s-controller.%s.svc:5030" $name .Release.Namespace -}}
  {{- range list "reserve" "release" -}}
    {{- $_ := set $runner . (list "railsight" "kube" . "--controller" $controller "--token-file" $agentToken) -}}
  {{- end -}}
{{- end -}}

{{- $all := dict "server" $server "flows" $flows "agent" $agent "runner" $runner "kube" $kube
      "probes" (dict "interval" $latency.interval)
      "plan" (dict "strategy" $latency.gpuNetwork.strategy "networks" $networks) -}}
{{- range $section, $keys := $given -}}
  {{- if and (kindIs "map" $keys) (hasKey $all $section) -}}
    {{- range $key, $value := $keys }}{{ $_ := set (get $all $section) $key $value }}{{ end -}}
  {{- else -}}
    {{- $_ := set $all $section $keys -}}
  {{- end -}}
{{- end -}}
{{- toJson $all -}}
{{- end }}

{{/* One component's file. Each has its own, so that a change restarts only those whom it concerns. */}}
{{- define "railsight.toml" -}}
{{- $all := include "railsight.settings" (first .) | fromJson -}}
{{- $sections := get (dict "agent" (pick $all "agent" "runner") "controller" (pick $all "kube")
      "server" (omit $all "agent" "runner" "kube")) (last .) -}}
{{- range $name, $section := $sections -}}
  {{- $isList := kindIs "slice" $section -}}
  {{- range $table := ternary $section (compact (list $section)) $isList }}
{{ printf (ternary "[[%s]]" "[%s]" $isList) $name }}
    {{- range $key, $value := $table }}
      {{- if not (kindIs "invalid" $value) }}
{{ $key }} = {{ include "railsight.tomlValue" $value }}
      {{- end }}
    {{- end }}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Helm's toToml writes 5 as 5.0, which is not a count. JSON's scalars are TOML's too. */}}
{{- define "railsight.tomlValue" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $parts = append $parts (printf "%s = %s" (toRawJson $key) (include "railsight.tomlValue" $value)) -}}
  {{- end -}}
  {{- printf "{ %s }" (join ", " $parts) -}}
{{- else if kindIs "slice" . -}}
  {{- range . }}{{ $parts = append $parts (include "railsight.tomlValue" .) }}{{ end -}}
  {{- printf "[%s]" (join ", " $parts) -}}
{{- else -}}
  {{- toRawJson . -}}
{{- end -}}
{{- end }}

{{/* Unifabric counts verbosity, and railsight names it. */}}
{{- define "railsight.logLevel" -}}
{{- if regexMatch "^[a-z]+$" (toString .) }}{{ . }}
{{- else if ge (int .) 7 }}trace
{{- else if ge (int .) 3 }}debug
{{- else }}info
{{- end -}}
{{- end }}
