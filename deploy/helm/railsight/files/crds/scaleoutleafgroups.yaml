apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scaleoutleafgroups.unifabric.io
spec:
  group: unifabric.io
  scope: Cluster
  names:
    kind: ScaleoutLeafGroup
    listKind: ScaleoutLeafGroupList
    plural: scaleoutleafgroups
    singular: scaleoutleafgroup
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: healthyNodes, type: integer, jsonPath: .status.healthyNodes}
        - {name: totalNodes, type: integer, jsonPath: .status.totalNodes}
        - {name: healthy, type: boolean, jsonPath: .status.healthy}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The Nodes whose GPU NICs are cabled to the same leaf switches.
          type: object
          properties:
            spec: {type: object}
            status:
              type: object
              properties:
                healthy: {type: boolean}
                healthyNodes: {type: integer}
                totalNodes: {type: integer}
                switches:
                  type: array
                  items: {type: string}
                nodes:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      healthy:
                        description: The agent is reporting, and the GPU NICs that are up lead to exactly the group's switches.
                        type: boolean
