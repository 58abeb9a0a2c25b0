{{- $me := list . "agent" }}
{{- $agent := .Values.agent }}
{{- $neighbor := .Values.features.rdmaNeighbor }}
{{- $lldpd := and $neighbor.enabled $neighbor.lldpd }}
{{- $all := include "railsight.settings" . | fromJson }}
{{- $settings := $all.agent }}
{{- /* IPC_LOCK pins memory past the runtime's small limit, and NET_RAW hears LLDP. */}}
{{- $capabilities := compact (list "IPC_LOCK" (ternary "NET_RAW" "" $neighbor.enabled)) }}
{{- include "railsight.serviceAccount" $me }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "railsight.selector" $me | nindent 6 }}
  updateStrategy:
    rollingUpdate: { maxUnavailable: {{ toJson $agent.maxUnavailable }} }
  template:
    metadata:
      {{- include "railsight.podMetadata" $me | nindent 6 }}
        {{- if $lldpd }}
        checksum/lldpd: {{ toJson $lldpd | sha256sum | quote }}
        {{- end }}
    spec:
      {{- include "railsight.podSpec" $me | nindent 6 }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- /* A test must see the job that preempts its reservation, to give way. */}}
      hostPID: {{ or $agent.hostPID (not (empty $all.runner.reserve)) }}
      {{- with $agent.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      securityContext:
        # Kubernetes gives capabilities to no other user.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          {{- include "railsight.containerImage" . | nindent 10 }}
          {{- if $agent.rdmaResources }}
          securityContext:
            {{- include "railsight.confined" $capabilities | nindent 12 }}
          command: [railsight]
          {{- else }}
          # A hostPath shows a device, but the runtime lets only a privileged container open it.
          # setpriv gives up the rest of that before railsight starts.
          securityContext: { privileged: true, readOnlyRootFilesystem: true }
          {{- $kept := printf "-all,+%s" (join ",+" $capabilities | lower) }}
          command:
            - setpriv
            {{- if not $settings.sweep }}
            - --reuid=65532
            - --regid=65532
            {{- end }}
            - --clear-groups
            - --no-new-privs
            - --bounding-set={{ $kept }}
            - --inh-caps={{ $kept }}
            - --ambient-caps={{ $kept }}
            - --
            - railsight
          {{- end }}
          args:
            - agent
            - --config=/etc/railsight/config/railsight.toml
            - --token-file=/etc/railsight/tokens/agent-token
            # The address that faces a Service may be one that no peer can reach.
            - --advertise=$(HOST_IP)
          env:
            - { name: RAILSIGHT_NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: HOST_IP, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
            - { name: NVIDIA_VISIBLE_DEVICES, value: {{ ternary "all" "void" $agent.gpus }} }
            {{- include "railsight.env" $me | nindent 12 }}
          ports:
            - { name: http, containerPort: {{ int .Values.features.rdmaLatencyDetection.metrics.port }} }
          {{- include "railsight.probes" "http" | nindent 10 }}
          resources:
            {{- toYaml (merge (dict "limits" (deepCopy $agent.rdmaResources)) $agent.resources) | nindent 12 }}
          volumeMounts:
            {{- include "railsight.mounts" $me | nindent 12 }}
            - { name: machine-id, mountPath: /etc/machine-id, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if not $agent.rdmaResources }}
            - { name: infiniband, mountPath: /dev/infiniband }
            {{- end }}
            {{- if $agent.gpus }}
            - { name: shm, mountPath: /dev/shm }
            {{- end }}
        {{- with $lldpd }}
        - name: lldpd
          {{- include "railsight.containerImage" $ | nindent 10 }}
          securityContext:
            {{- /* Besides sending frames, it runs lldpcli, moves into a chroot and becomes a user of its own. */}}
            {{- include "railsight.confined" (list "NET_RAW" "NET_ADMIN" "CHOWN" "DAC_OVERRIDE" "KILL" "SETGID" "SETUID" "SYS_CHROOT") | nindent 12 }}
          command: [lldpd]
          args:
            - -d
            - -O/etc/lldpd.d/railsight.conf
            {{- with .interfaces }}
            - {{ printf "-I%s" . | quote }}
            {{- end }}
            {{- with .managementIPPattern }}
            - {{ printf "-m%s" . | quote }}
            {{- end }}
          resources:
            requests: { cpu: 5m, memory: 16Mi }
          volumeMounts:
            - { name: lldpd-config, mountPath: /etc/lldpd.d, readOnly: true }
            - { name: lldpd-run, mountPath: /run }
        {{- end }}
      volumes:
        {{- include "railsight.volumes" (list . (list "agent-token") "agent") | nindent 8 }}
        # Tells this machine from one that later takes its name.
        - { name: machine-id, hostPath: { path: /etc/machine-id, type: FileOrCreate } }
        - { name: tmp, emptyDir: {} }
        {{- if not $agent.rdmaResources }}
        # Shows the devices that appear after the Pod has started.
        - { name: infiniband, hostPath: { path: /dev/infiniband, type: DirectoryOrCreate } }
        {{- end }}
        {{- if $agent.gpus }}
        # NCCL needs more than the runtime's 64 MiB.
        - { name: shm, emptyDir: { medium: Memory } }
        {{- end }}
        {{- if $lldpd }}
        - name: lldpd-config
          configMap:
            name: {{ include "railsight.name" . }}-config
            items: [{ key: lldpd.conf, path: railsight.conf }]
        - { name: lldpd-run, emptyDir: {} }
        {{- end }}
