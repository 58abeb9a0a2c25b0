{{- $me := list . "server" }}
{{- $server := .Values.server }}
{{- $name := printf "%s-server" (include "railsight.name" .) }}
{{- $database := $server.database.existingSecret }}
{{- $persists := and $server.persistence.enabled (not $database) }}
{{- if and (gt (int $server.replicas) 1) (not $database) }}
{{- fail "server.replicas above 1 needs PostgreSQL: name a Secret that holds its URL in server.database.existingSecret" }}
{{- end }}
{{- if and (gt (int $server.replicas) 1) $server.flowPorts }}
{{- fail "server.flowPorts needs server.replicas to be 1: only the leader reads flow exports, and a Service gives them to any replica" }}
{{- end }}
{{- include "railsight.serviceAccount" $me }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
spec:
  replicas: {{ int $server.replicas }}
  selector:
    matchLabels:
      {{- include "railsight.selector" $me | nindent 6 }}
  strategy:
    {{- if $database }}
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- else }}
    # Only one server can hold the data folder.
    type: Recreate
    {{- end }}
  template:
    metadata:
      {{- include "railsight.podMetadata" $me | nindent 6 }}
    spec:
      {{- include "railsight.podSpec" $me | nindent 6 }}
      containers:
        - name: server
          {{- include "railsight.containerImage" . | nindent 10 }}
          securityContext:
            {{- include "railsight.confined" list | nindent 12 }}
          command: [railsight]
          args: [server, --config=/etc/railsight/config/railsight.toml]
          env:
            - name: RAILSIGHT_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "railsight.tokensSecret" . | quote }}, key: token }
            {{- if $database }}
            - name: RAILSIGHT_DATABASE
              valueFrom:
                secretKeyRef: { name: {{ quote $database }}, key: {{ quote $server.database.key }} }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - name: RAILSIGHT_PEER_URL
              value: {{ include "railsight.scheme" . }}://{{ ternary "[$(POD_IP)]" "$(POD_IP)" .Values.ipv6 }}:5028
            {{- end }}
            {{- include "railsight.env" $me | nindent 12 }}
          ports:
            - { name: http, containerPort: 5028 }
            {{- range $server.flowPorts }}
            - { name: flows-{{ int . }}, containerPort: {{ int . }}, protocol: UDP }
            {{- end }}
          {{- include "railsight.probes" (include "railsight.scheme" .) | nindent 10 }}
          resources:
            {{- toYaml $server.resources | nindent 12 }}
          volumeMounts:
            {{- include "railsight.mounts" $me | nindent 12 }}
            - { name: data, mountPath: /var/lib/railsight }
            - { name: tmp, mountPath: /tmp }
      volumes:
        {{- include "railsight.volumes" (list . (list "agent-token" "read-token") "server") | nindent 8 }}
        - name: data
          {{- if $persists }}
          persistentVolumeClaim: { claimName: {{ $server.persistence.existingClaim | default $name | quote }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
  {{- with $server.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $server.service.type }}
  {{- if and $server.flowPorts (ne $server.service.type "ClusterIP") }}
  # A switch is known by the address that its exports come from.
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "railsight.selector" $me | nindent 4 }}
  ports:
    - { name: api, port: 5028, targetPort: http, appProtocol: {{ include "railsight.scheme" . }} }
    {{- range $server.flowPorts }}
    - { name: flows-{{ int . }}, port: {{ int . }}, protocol: UDP }
    {{- end }}

{{- if and $persists (not $server.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $server.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $server.persistence.size }} }
{{- end }}

{{- if gt (int $server.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "railsight.selector" $me | nindent 6 }}
{{- end }}
