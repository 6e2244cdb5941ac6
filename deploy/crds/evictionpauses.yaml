# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evictionpauses.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: EvictionPause
    plural: evictionpauses
    singular: evictionpause
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy
      name: Policy
      type: string
    - jsonPath: .spec.nodeSelector
      name: Nodes
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Stops evictions for as long as it exists. Agents still report their victims, as
          in DryRun.
        properties:
          spec:
            description: What to pause. With neither nodeSelector nor policy, everything.
            properties:
              nodeSelector:
                description: Pause only these nodes.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: Needed for In and NotIn; refused for Exists and DoesNotExist.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with these values.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: "needs matchLabels or matchExpressions, as in {matchLabels: {pool: batch}}; to select all, leave it out"
                  rule: >-
                    (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                    (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                - fieldPath: .matchLabels
                  message: keys must be label keys such as example.com/pool
                  rule: "!has(self.matchLabels) || self.matchLabels.all(key, size(key) <= 317 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))"
              policy:
                description: Pause only the nodes that this EvictionPolicy governs.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              reason:
                description: Why, for whoever finds the pause.
                maxLength: 1024
                type: string
            type: object
        required:
        - spec
        title: EvictionPause
        type: object
    served: true
    storage: true
