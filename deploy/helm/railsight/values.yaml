image:
  # Build the Dockerfile, push it, and name it here.
  repository: railsight
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The keys under `features`, and agent.config.logLevel, are Unifabric's.
features:
  rdmaLatencyDetection:
    # false probes nothing. Inventory and counters are still read.
    enabled: true
    interval: 1s
    workers: 5
    gpuNetwork:
      enabled: true
      # topo, pairwise (also none), or cover, which covers every cable and so can name a faulty one.
      strategy: topo
    storageNetwork:
      enabled: true
    testServerPorts: 20000-20010
    metrics:
      port: 5027
  rdmaNeighbor:
    # false takes NET_RAW from the agents, so that they hear no LLDP.
    enabled: true
    # ScaleoutLeafGroup objects, and their label on Nodes.
    enableScaleOutLeafGroup: true
    # Such as "interface=ens*,!ens9" or "cidr=10.1.0.0/16". Default: every RDMA port is the GPU network's.
    gpuRdmaNicFilter: ""
    storageRdmaNicFilter: ""
    # Agents hear LLDP by themselves, and send none. Any of txInterval (seconds), managementIPPattern
    # and interfaces adds an lldpd to each Pod, so that switches learn of the hosts.
    lldpd: {}

# Any part of railsight.toml, by section. It wins over `features`, and RBAC follows it.
settings:
  kube:
    # Keys of Node labels, narrowest first. [] labels nothing.
    topology_labels: [railsight.io/leaf-group, railsight.io/spine-group]
    conditions: true
    gate: true
    # "off", "dry-run" or "on", in quotes.
    taint: "off"
    lease: railsight
  # A schedule makes agents reserve their Nodes' GPUs through the scheduler for each test.
  # bandwidth:
  #   schedule: "02:00"

crds:
  # Unifabric's FabricNode and ScaleoutLeafGroup. false also writes no such objects, unless
  # settings.kube.unifabric is true.
  install: true

# true for a cluster whose Pods' first address is IPv6.
ipv6: false

tokens:
  # A Secret with the keys token, agent-token and read-token. Default: one is made, and kept over upgrades.
  existingSecret: ""

tls:
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt, for the name SERVICE.NAMESPACE.svc. Default: as for tokens.
  existingSecret: ""
  # Further names and addresses for the certificate that is made.
  extraNames: []
  extraAddresses: []

agent:
  config:
    # 0 info, 3 debug, 7 trace; or error, warn, info, debug or trace.
    logLevel: 0
  # The RDMA devices, from a device plugin that shares them: { rdma/hca_shared_devices_a: 1 }.
  # Without one, only a privileged container may open them. It then drops root as it starts.
  rdmaResources: {}
  # true lets agents sweep InfiniBand subnets. They stay root, since the umad devices are root's.
  sweep: false
  # Shows the Node's GPUs to the agent, through NVIDIA's container runtime. None is reserved.
  gpus: true
  # "nvidia", where that is not the default runtime.
  runtimeClassName: ""
  # true lets a bandwidth test notice a job that starts on its GPUs, and give way. A schedule turns it on.
  hostPID: false
  maxUnavailable: 10%
  # These keys are also the server's and the controller's. Each Secret that `secrets` names appears
  # in /etc/railsight/secrets/NAME/, for the settings that name a file.
  secrets: []
  env: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  affinity: {}
  # Add the taints that your GPU Nodes have.
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists }
    - { key: amd.com/gpu, operator: Exists }
  resources:
    requests: { cpu: 50m, memory: 64Mi }

server:
  logLevel: info
  # More than one needs a database.
  replicas: 1
  database:
    # A Secret that holds a postgres:// URL. Default: SQLite, in `persistence`.
    existingSecret: ""
    key: url
  persistence:
    # false loses all history with the Pod.
    enabled: true
    existingClaim: ""
    # Default: the cluster's.
    storageClass: ""
    size: 20Gi
  service:
    type: ClusterIP
    annotations: {}
  # UDP ports that take sFlow, IPFIX and NetFlow v9, such as [6343, 2055]. They need a single replica.
  flowPorts: []
  secrets: []
  env: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  affinity: {}
  tolerations: []
  resources:
    requests: { cpu: 250m, memory: 512Mi }

controller:
  # false leaves out labels, conditions, the gate, Unifabric's objects and all RBAC.
  enabled: true
  logLevel: info
  replicas: 1
  # true logs what it would write, and its role may only read.
  dryRun: false
  secrets: []
  env: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  affinity: {}
  tolerations: []
  resources:
    requests: { cpu: 50m, memory: 128Mi }

monitoring:
  # These two need the Prometheus Operator. `labels` are those that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    scrapeTimeout: 25s
    # false drops the agents' histogram buckets and raw counters, which no rule or dashboard reads.
    allSeries: false
  rules:
    enabled: false
    labels: {}
    # Where your copy of docs/alerts.md is.
    runbookUrl: docs/alerts.md
  # A ConfigMap for Grafana's sidecar.
  dashboards:
    enabled: false
    labels: { grafana_dashboard: "1" }
    annotations: {}
