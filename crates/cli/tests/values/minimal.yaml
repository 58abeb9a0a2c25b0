# As little as the chart can install.
features:
  rdmaLatencyDetection: { enabled: false }
  rdmaNeighbor: { enabled: false }
crds: { install: false }
tls: { enabled: false }
agent:
  rdmaResources: { rdma/shared: 1 }
  gpus: false
  resources:
    limits: { memory: 1Gi }
server:
  persistence: { enabled: false }
controller: { enabled: false }
