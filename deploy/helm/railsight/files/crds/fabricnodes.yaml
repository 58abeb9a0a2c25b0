apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fabricnodes.unifabric.io
spec:
  group: unifabric.io
  scope: Cluster
  names:
    kind: FabricNode
    listKind: FabricNodeList
    plural: fabricnodes
    singular: fabricnode
    shortNames: [fn]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: totalNics, type: integer, jsonPath: .status.totalNics}
        - {name: rdmaHealthy, type: boolean, jsonPath: .status.rdmaHealthy}
        - {name: nodeIP, type: string, jsonPath: .status.nodeIP}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The RDMA NICs of one Node, and the switches that they are cabled to.
          type: object
          properties:
            spec: {type: object}
            status:
              type: object
              properties:
                nodeIP: {type: string}
                totalNics: {type: integer}
                rdmaHealthy:
                  description: The agent is reporting, and every NIC is an RDMA port that is up.
                  type: boolean
                gpuNics:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      rdmaDeviceName: {type: string}
                      rdma: {type: boolean}
                      ipv4: {type: string}
                      ipv6: {type: string}
                      state: {type: string}
                      lldpNeighbor:
                        type: object
                        properties:
                          hostname: {type: string}
                          mgmtIP: {type: string}
                          mac: {type: string}
                          port: {type: string}
                          description: {type: string}
                storageNics:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      rdmaDeviceName: {type: string}
                      rdma: {type: boolean}
                      ipv4: {type: string}
                      ipv6: {type: string}
                      state: {type: string}
                      lldpNeighbor:
                        type: object
                        properties:
                          hostname: {type: string}
                          mgmtIP: {type: string}
                          mac: {type: string}
                          port: {type: string}
                          description: {type: string}
