# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvalpolicies.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: ApprovalPolicy
    plural: approvalpolicies
    singular: approvalpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.maxInFlight.cluster
      name: In flight
      type: integer
    - jsonPath: .spec.maxPerMinute
      name: Per minute
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Says which EvictionSuggestions the controller decides by itself, and how fast
          it evicts.
        properties:
          spec:
            description: >-
              The rules decide suggestions. The approval limits apply to every approval, also
              to a person's.
            properties:
              haltWhenNodesAffected:
                description: |-
                  When more than three nodes and more than this many of an EvictionPolicy's nodes are under
                  pressure, automatic approval stops; if a policy change put them there, evictions are paused.
                  Default 30%.
                maxLength: 24
                maximum: 2147483647.0
                minimum: 0.0
                pattern: ^(0*([0-9]{1,2}([.][0-9]{0,4})?|[.][0-9]{1,4})%|100([.]0{0,4})?%)$
                x-kubernetes-int-or-string: true
              maintenance:
                description: How many nodes NodeMaintenances may take out at once.
                properties:
                  maxUnavailable:
                    description: |-
                      A drain starts only while fewer nodes than this are cordoned or not Ready. It counts as at
                      least 1. Default 10%.
                    maxLength: 24
                    maximum: 2147483647.0
                    minimum: 0.0
                    pattern: ^(0*([0-9]{1,2}([.][0-9]{0,4})?|[.][0-9]{1,4})%|100([.]0{0,4})?%)$
                    x-kubernetes-int-or-string: true
                  perLabel:
                    description: Apply the limit to each value of this node label by itself.
                    maxLength: 317
                    pattern: >-
                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                type: object
              maxInFlight:
                description: >-
                  How many evictions may be under way. One lasts until the pod is gone and its
                  replacement is Ready.
                properties:
                  cluster:
                    description: In the whole cluster. Default 10.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  perNamespace:
                    description: In one namespace. Default 5.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  perNode:
                    description: From one node. Default 1.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                  perWorkload:
                    description: Of one Deployment, StatefulSet or other owner. Default 1.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 1.0
                    type: integer
                type: object
              maxPerMinute:
                description: Evictions in any 60 seconds, over the whole cluster. Default 60.
                format: int32
                maximum: 2147483647.0
                minimum: 1.0
                type: integer
              replacementTimeout:
                description: >-
                  How long an eviction waits for a Ready replacement, beyond the pod's grace.
                  Default 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                  rule: >-
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                    && duration(self) >= duration('0s')
              retention:
                description: >-
                  How long EvictionRecords and finished suggestions are kept; the latter a minute
                  at the least. Default 336h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                  rule: >-
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                    && duration(self) >= duration('0s')
              rules:
                description: The first rule that matches applies. With none, a person decides.
                items:
                  properties:
                    action:
                      description: Manual leaves the decision to a person or another controller.
                      enum:
                      - Approve
                      - Manual
                      - Deny
                      type: string
                    allowDelete:
                      default: false
                      description: >-
                        Also approve the method Delete, which ignores PodDisruptionBudgets. Otherwise a
                        person decides those.
                      type: boolean
                    match:
                      description: Which suggestions the rule is for. Absent is all.
                      properties:
                        namespaceSelector:
                          description: By the labels of the pod's namespace.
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
                        nodeSelector:
                          description: By the labels of the pod's node.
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
                        podSelector:
                          description: By the pod's labels.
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
                        sources:
                          description: Any of these signals or plugins, or containerLimits.
                          items:
                            maxLength: 253
                            minLength: 1
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        urgency:
                          description: Exactly this urgency.
                          enum:
                          - Soft
                          - Hard
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs urgency, sources or a selector; to match all, leave it out
                        rule: >-
                          has(self.nodeSelector) || has(self.namespaceSelector) || has(self.podSelector)
                          || has(self.urgency) || has(self.sources)
                    name:
                      description: >-
                        Shown in the status of the suggestions that the rule decides or leaves to a
                        person.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    onTimeout:
                      description: The decision once the timeout has passed. Default Deny.
                      enum:
                      - Approve
                      - Deny
                      type: string
                    requireFit:
                      default: false
                      description: Evict only while the replacement would fit on another node, whoever approved.
                      type: boolean
                    surge:
                      description: |-
                        Start the replacement first, and evict once it is Ready, whoever approved. Only for the pods
                        of a Deployment. Default false.
                      type: boolean
                    timeout:
                      description: "With Manual: how long a suggestion may stay undecided."
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                        rule: >-
                          self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                          && duration(self) >= duration('0s')
                    windows:
                      description: |-
                        The rule decides only inside one of these. Outside them its suggestions wait, and do not fall
                        to a later rule.
                      items:
                        properties:
                          days:
                            description: The days on which the window opens. Absent is every day.
                            items:
                              enum:
                              - Mon
                              - Tue
                              - Wed
                              - Thu
                              - Fri
                              - Sat
                              - Sun
                              type: string
                            maxItems: 7
                            minItems: 1
                            type: array
                          end:
                            description: When it closes, up to "24:00". A time before start is on the next day.
                            maxLength: 5
                            pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$
                            type: string
                          start:
                            description: When it opens, such as "09:00".
                            maxLength: 5
                            pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$
                            type: string
                          timeZone:
                            description: An IANA zone such as Europe/Berlin. Default UTC.
                            maxLength: 64
                            minLength: 1
                            type: string
                        required:
                        - end
                        - start
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .end
                          message: must differ from start
                          rule: self.start != self.end
                      maxItems: 16
                      minItems: 1
                      type: array
                  required:
                  - action
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .timeout
                    message: only a Manual rule can have a timeout
                    rule: "!has(self.timeout) || self.action == 'Manual'"
                  - fieldPath: .onTimeout
                    message: needs timeout
                    rule: "!has(self.onTimeout) || has(self.timeout)"
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: ApprovalPolicy
        type: object
        x-kubernetes-validations:
        - message: the ApprovalPolicy must be named default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
