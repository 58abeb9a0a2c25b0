# Unifabric's keys, for a site that watches its storage network alone.
features:
  rdmaLatencyDetection:
    enabled: true
    interval: 2s
    workers: 2
    gpuNetwork: { enabled: false }
    storageNetwork: { enabled: true }
    testServerPorts: 23100-23105
    metrics: { port: 9127 }
  rdmaNeighbor:
    enabled: true
    enableScaleOutLeafGroup: false
    gpuRdmaNicFilter: interface=ens*
    storageRdmaNicFilter: cidr=10.88.2.0/24
    lldpd:
      txInterval: 2
      managementIPPattern: 10.88.2.*
      interfaces: ens*
agent:
  config: { logLevel: 3 }
