{{- if .Values.controller.enabled }}
{{- $me := list . "controller" }}
{{- $reserves := (include "railsight.settings" . | fromJson).kube.reserve_image }}
{{- include "railsight.serviceAccount" $me }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
spec:
  replicas: {{ int .Values.controller.replicas }}
  selector:
    matchLabels:
      {{- include "railsight.selector" $me | nindent 6 }}
  template:
    metadata:
      {{- include "railsight.podMetadata" $me | nindent 6 }}
    spec:
      {{- include "railsight.podSpec" $me | nindent 6 }}
      containers:
        - name: controller
          {{- include "railsight.containerImage" . | nindent 10 }}
          securityContext:
            {{- include "railsight.confined" list | nindent 12 }}
          command: [railsight]
          args:
            - kube
            - --config=/etc/railsight/config/railsight.toml
            - --token-file=/etc/railsight/tokens/read-token
            {{- if .Values.controller.dryRun }}
            - --dry-run
            {{- end }}
          env:
            {{- include "railsight.env" $me | nindent 12 }}
          ports:
            - { name: http, containerPort: 5030 }
          {{- include "railsight.probes" "http" | nindent 10 }}
          resources:
            {{- toYaml .Values.controller.resources | nindent 12 }}
          volumeMounts:
            {{- include "railsight.mounts" $me | nindent 12 }}
      volumes:
        {{- $tokens := compact (list "read-token" (ternary "" "agent-token" (empty $reserves))) }}
        {{- include "railsight.volumes" (list . $tokens "controller") | nindent 8 }}

{{- if $reserves }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
spec:
  selector:
    {{- include "railsight.selector" $me | nindent 4 }}
  ports:
    - { name: reservations, port: 5030, targetPort: http }
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "railsight.name" . }}-reservation
  labels:
    {{- include "railsight.labels" $me | nindent 4 }}
description: Holds idle GPUs during a bandwidth test. Every job may take them.
value: -1000
preemptionPolicy: Never
globalDefault: false
{{- end }}
{{- end }}
