{{- /* Only the controller talks to Kubernetes, and it may do only what its settings call for. */ -}}
{{- if .Values.controller.enabled }}
{{- $me := list . "controller" }}
{{- $name := printf "%s-controller" (include "railsight.name" .) }}
{{- $kube := (include "railsight.settings" . | fromJson).kube }}
{{- $taints := ne $kube.taint "off" }}
{{- $writes := not .Values.controller.dryRun }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "railsight.labels" $me | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, watch] }
  {{- if and $writes (or $kube.topology_labels $kube.unifabric_groups $taints) }}
  - { apiGroups: [""], resources: [nodes], verbs: [patch] }
  {{- end }}
  {{- if and $writes $kube.conditions }}
  - { apiGroups: [""], resources: [nodes/status], verbs: [patch] }
  {{- end }}
  {{- if and $writes (or $kube.conditions $kube.gate $taints) }}
  - { apiGroups: [""], resources: [events], verbs: [create] }
  {{- end }}
  {{- if $kube.gate }}
  - { apiGroups: [""], resources: [pods], verbs: [list, watch] }
  {{- if $writes }}
  - { apiGroups: [""], resources: [pods, pods/status], verbs: [patch] }
  {{- end }}
  - { apiGroups: [batch], resources: [jobs], verbs: [get] }
  {{- end }}
  {{- range $plural, $written := dict "fabricnodes" $kube.unifabric "scaleoutleafgroups" $kube.unifabric_groups }}
  {{- if $written }}
  - { apiGroups: [unifabric.io], resources: [{{ $plural }}], verbs: [list, watch] }
  {{- end }}
  {{- if and $written $writes }}
  - { apiGroups: [unifabric.io], resources: [{{ $plural }}], verbs: [create, delete] }
  - { apiGroups: [unifabric.io], resources: [{{ $plural }}/status], verbs: [patch] }
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "railsight.labels" $me | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
rules:
  {{- if $writes }}
  # Kubernetes cannot narrow `create` by name.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote $kube.lease }}], verbs: [get, update] }
  {{- end }}
  {{- if $kube.reserve_image }}
  - { apiGroups: [""], resources: [pods], verbs: [get, list{{ if $writes }}, create, delete{{ end }}] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "railsight.metadata" $me | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
{{- end }}
