# Every optional part, and settings of every shape.
image: { pullSecrets: [registry] }
ipv6: true
settings:
  probes: { count: 20, trace: false, traffic_class: 106 }
  plan:
    strategy: cover
    rails: { rail0: cidr=10.0.0.0/16 }
  findings: { slow_factor: 3, loss_ratio: 0.01 }
  flows: { max_flows: 2000000 }
  bandwidth:
    schedule: "02:00"
    floors:
      - { min_busbw: 300GB/s, regions: [us, us], ranks: 16 }
  notifications:
    labels: { site: "east \"1\"\n[server]" }
  receivers:
    - { kind: alertmanager, url: "http://127.0.0.1:9093" }
    - { kind: webhook, url: "http://127.0.0.1:8080/hook?a=1&b=2" }
  runner:
    nccl_env: { NCCL_IB_GID_INDEX: "3" }
  kube: { taint: dry-run, max_tainted: 4 }
tokens: { existingSecret: our-tokens }
tls: { existingSecret: our-certificate }
agent:
  sweep: true
  hostPID: true
  runtimeClassName: nvidia
  maxUnavailable: 20
  nodeSelector: { nvidia.com/gpu.present: "true" }
  podAnnotations: { example.net/team: fabric }
  podLabels: { example.net/team: fabric }
server:
  database: { existingSecret: postgres }
  service: { type: LoadBalancer }
  flowPorts: [6343]
  secrets: [switch-passwords]
  env: [{ name: TZ, value: Europe/Oslo }]
controller: { replicas: 2, dryRun: true }
monitoring:
  serviceMonitor: { enabled: true, labels: { release: prometheus } }
  rules: { enabled: true, runbookUrl: "https://wiki.example.net/alerts" }
  dashboards: { enabled: true }
