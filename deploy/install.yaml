# Written by `make manifests` from the chart's default values.
apiVersion: v1
kind: Namespace
metadata:
  name: bailiff-system
  labels:
    # The agent needs host paths and the host's PIDs.
    pod-security.kubernetes.io/enforce: privileged
---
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
---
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
---
# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evictionpolicies.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: EvictionPolicy
    plural: evictionpolicies
    singular: evictionpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.nodeSelector
      name: Nodes
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.nodes
      name: In-Force
      type: integer
    - jsonPath: .status.conditions[0].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[0].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Says when pods are evicted from a set of nodes, and how. One policy governs
          each node.
        properties:
          spec:
            description: >-
              Thresholds, and what happens when a node crosses them. Every field has a
              default.
            properties:
              containerLimits:
                description: |-
                  What happens to a container that grows towards its own memory limit. It stays in DryRun
                  unless this is set.
                properties:
                  enabled:
                    description: False stops the watching, and so the counting too.
                    type: boolean
                  leadTime:
                    description: >-
                      It is also ended if it will reach the limit within this time plus its grace
                      period. Default 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  method:
                    description: |-
                      Evict (the default) honours disruption budgets; Delete is graceful but ignores them;
                      Terminate sends SIGTERM to the container, and keeps the pod and its volumes.
                    enum:
                    - Evict
                    - Delete
                    - Terminate
                    type: string
                  mode:
                    description: By default the policy's mode.
                    enum:
                    - DryRun
                    - Suggest
                    - Enforce
                    type: string
                  namespaceSelector:
                    description: The same by the labels of the pod's namespace.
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
                    description: The pods that may be evicted. The others are in dry run. Absent means all.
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
                  resize:
                    description: Under Enforce, first raise the container's limit in place, once in a pod's life.
                    properties:
                      max:
                        description: "The highest limit, as a percentage of the original one: from 101% to 1000%."
                        maxLength: 16
                        type: string
                    required:
                    - max
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .max
                      message: must be a whole percentage of the original limit, from 101% to 1000%
                      rule: self.max.matches('^(10[1-9]|1[1-9][0-9]|[2-9][0-9][0-9]|1000)%$')
                  threshold:
                    description: |-
                      A container that is still growing is ended when less than this is left: a percentage of its
                      limit, or a quantity. Default 10%.
                    maxLength: 24
                    minimum: 0.0
                    pattern: >-
                      ^([+]?([0-9]+([eE][+]?[0-9]{1,9})?|([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[mkMGTPE]))|([0-9]+([.][0-9]{0,4})?|[.][0-9]{1,4})%)$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: the suffix m means thousandths; for mebibytes, write Mi
                      rule: "!(type(self) == string && self.endsWith('m'))"
                    - message: "must be below 100%; to turn a level off, set enabled: false"
                      rule: "!(type(self) == string && self.endsWith('%')) || (type(self) == int ? double(self) : self.endsWith('%') ? double(self.substring(0, size(self) - 1)) : quantity(self).asApproximateFloat()) < 100.0"
                type: object
                x-kubernetes-validations:
                - fieldPath: .leadTime
                  message: must be 24h at most
                  rule: "!has(self.leadTime) || duration(self.leadTime) <= duration('24h')"
              evictionNotice:
                description: |-
                  How long a soft victim that has opted in is told beforehand, under Enforce. It needs the
                  chart's agent.evictionNotices.
                properties:
                  enabled:
                    description: False evicts such a pod at once, like any other.
                    type: boolean
                  period:
                    description: >-
                      The longest time from the eviction notice to the eviction, from 1s to 5m.
                      Default 30s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                type: object
                x-kubernetes-validations:
                - fieldPath: .period
                  message: "must be from 1s to 5m; to tell no pod, set enabled: false"
                  rule: "!has(self.period) || (duration(self.period) >= duration('1s') && duration(self.period) <= duration('5m'))"
              interruptions:
                description: >-
                  What happens when the cloud says that it will take the node away. Off by
                  default.
                properties:
                  avoid:
                    description: Steers the replacement pods away from other nodes that may be taken next.
                    properties:
                      for:
                        description: How long the taint stays. Default 10m.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                          rule: >-
                            self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                            && duration(self) >= duration('0s')
                      nodeSelector:
                        description: The nodes that get a PreferNoSchedule taint.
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
                    required:
                    - nodeSelector
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .for
                      message: must be from 1s to 720h
                      rule: "!has(self.__for__) || (duration(self.__for__) >= duration('1s') && duration(self.__for__) <= duration('720h'))"
                  drainOnAdvisory:
                    description: |-
                      Whether to drain, with no deadline, for a notice that the node is expected to survive: a
                      rebalance recommendation, a freeze or a live migration. Default false.
                    type: boolean
                  leadTime:
                    description: How long before planned maintenance the drain starts. Default 15m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  mode:
                    description: |-
                      DryRun (the default) only reports a notice; Enforce drains the node. The policy's mode is
                      not inherited, but DryRun there overrides this.
                    enum:
                    - DryRun
                    - Suggest
                    - Enforce
                    type: string
                  noticePeriod:
                    description: |-
                      How long the node has after a termination notice that names no time. By default 2m on AWS,
                      and 30s on Azure and GCP. An AWS scale-in has no deadline unless this is set.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  overrideDisruptionBudgets:
                    description: |-
                      Whether a pod that its disruption budget blocks is deleted in time to shut down before
                      the deadline. If not, it dies with the node. Default true.
                    type: boolean
                  provider:
                    description: Whose metadata server the agent asks. Absent is off.
                    enum:
                    - AWS
                    - Azure
                    - GCP
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .mode
                  message: a cloud does not wait for approval; use DryRun or Enforce
                  rule: "!has(self.mode) || self.mode != 'Suggest'"
                - fieldPath: .leadTime
                  message: must be from 1s to 720h
                  rule: "!has(self.leadTime) || (duration(self.leadTime) >= duration('1s') && duration(self.leadTime) <= duration('720h'))"
                - fieldPath: .noticePeriod
                  message: must be from 1s to 720h
                  rule: "!has(self.noticePeriod) || (duration(self.noticePeriod) >= duration('1s') && duration(self.noticePeriod) <= duration('720h'))"
              maxEvictionsPerMinute:
                description: >-
                  The most evictions a minute on each node. It does not apply to kills at the
                  hard level. Default 6.
                format: uint32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              memoryAccounting:
                description: |-
                  Which memory figure is judged. Kernel (the default) is what can really be had. Kubelet is
                  capacity minus the working set, which counts hot page cache as used.
                enum:
                - Kernel
                - Kubelet
                type: string
              mode:
                description: |-
                  DryRun (the default) only counts victims, Suggest asks for approval, Enforce removes them.
                  A signal or level can set its own mode, but DryRun here overrides them all.
                enum:
                - DryRun
                - Suggest
                - Enforce
                type: string
              nodeSelector:
                description: The nodes that this policy is for. Absent means all.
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
              plugins:
                additionalProperties:
                  description: What becomes of one plugin's proposals.
                  properties:
                    allowNoExecute:
                      description: |-
                        Whether the plugin may set a NoExecute taint under Enforce. Kubernetes then deletes every pod
                        that does not tolerate it, whatever the exemptions, PDBs and rate limit. Default false.
                      type: boolean
                    maxGracePeriod:
                      description: >-
                        Caps the termination grace, whether the pod's own or the plugin's. By default
                        no cap.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                        rule: >-
                          self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                          && duration(self) >= duration('0s')
                    method:
                      description: >-
                        Evict (the default) honours disruption budgets; Delete is graceful but ignores
                        them.
                      enum:
                      - Evict
                      - Delete
                      - Kill
                      - Restart
                      type: string
                    mode:
                      description: By default the policy's mode.
                      enum:
                      - DryRun
                      - Suggest
                      - Enforce
                      type: string
                    rememberFor:
                      description: How long a proposal that the plugin made only once stays valid. Default 5m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                        rule: >-
                          self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                          && duration(self) >= duration('0s')
                    showReasonToOwners:
                      description: |-
                        Whether the plugin's reason is also written in the pod's namespace. Set it only for a plugin
                        whose reasons name no other pod. Default false.
                      type: boolean
                    softThresholdVictims:
                      description: |-
                        Whether the pods that the plugin names at a soft threshold, where none is asked for, become
                        soft proposals. Default false.
                      type: boolean
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .method
                    message: a plugin cannot Kill or Restart; use Evict or Delete
                    rule: "!has(self.method) || self.method in ['Evict', 'Delete']"
                description: Settings by plugin name. A plugin that is not named here stays in DryRun.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: "not a valid plugin name: use up to 63 letters, digits, '-', '_' and '.'"
                  rule: self.all(name, name.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                - message: a plugin cannot have a signal's name
                  rule: >-
                    self.all(name, !(name in ['memory.available', 'allocatableMemory.available',
                    'pid.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available',
                    'imagefs.inodesFree', 'containerfs.available', 'containerfs.inodesFree']))
              podMethods:
                description: |-
                  Methods for particular kinds of pod, in place of that of the level, the plugin or
                  containerLimits. The first rule that matches a pod applies to it.
                items:
                  description: The methods for the pods that match. Every field that selects pods must match.
                  properties:
                    hard:
                      description: >-
                        The same at a hard level, and for a plugin's hard proposal. Absent leaves those
                        as they are.
                      enum:
                      - Evict
                      - Delete
                      - Kill
                      - Restart
                      type: string
                    katalystQosLevels:
                      description: |-
                        Selects pods by the annotation, or else the label, katalyst.kubewharf.io/qos_level. A pod
                        with neither is shared_cores.
                      items:
                        description: A pod's QoS level in Katalyst.
                        enum:
                        - reclaimed_cores
                        - shared_cores
                        - dedicated_cores
                        - system_cores
                        type: string
                      maxItems: 4
                      minItems: 1
                      type: array
                    namespaces:
                      description: Selects the pods in these namespaces.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    podSelector:
                      description: Selects pods by their labels.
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
                    qosClasses:
                      description: Selects the pods of these Kubernetes QoS classes.
                      items:
                        description: A pod's status.qosClass.
                        enum:
                        - Guaranteed
                        - Burstable
                        - BestEffort
                        type: string
                      maxItems: 3
                      minItems: 1
                      type: array
                    soft:
                      description: |-
                        The method at a soft level, for a plugin's soft proposal and for containerLimits. Kill and
                        Restart apply only to memory and PID signals, and not under Suggest.
                      enum:
                      - Evict
                      - Delete
                      - Kill
                      - Restart
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: >-
                      needs podSelector, namespaces, qosClasses or katalystQosLevels; for all pods,
                      set the method of the level or the plugin
                    rule: >-
                      has(self.podSelector) || has(self.namespaces) || has(self.qosClasses) ||
                      has(self.katalystQosLevels)
                  - message: "needs a method in soft or hard, as in {soft: Delete}"
                    rule: has(self.soft) || has(self.hard)
                maxItems: 16
                type: array
              priority:
                description: >-
                  Of the policies that select a node, the highest priority wins, then the first
                  name. Default 0.
                format: int32
                maximum: 2147483647.0
                minimum: -2147483648.0
                type: integer
              protect:
                description: Pods to spare, besides static, mirror and system-critical ones.
                properties:
                  annotationKeys:
                    description: >-
                      A pod with any of these annotations, whatever its value, is protected as by
                      podSelectors.
                    items:
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    maxItems: 32
                    type: array
                  daemonSets:
                    description: Whether DaemonSet pods are protected as by podSelectors. Default true.
                    type: boolean
                  namespaces:
                    description: Pods in these namespaces are never evicted.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 256
                    type: array
                  podSelectors:
                    description: >-
                      Pods that match any of these are spared at the soft level, and rank last at the
                      hard one.
                    items:
                      description: Selects by labels. Every term must hold, and there must be at least one.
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
                    maxItems: 32
                    type: array
                type: object
              signals:
                additionalProperties:
                  description: One signal's levels.
                  properties:
                    enabled:
                      description: False turns the signal off.
                      type: boolean
                    hard:
                      description: The last level, which acts at once.
                      properties:
                        enabled:
                          description: False turns the level off.
                          type: boolean
                        for:
                          description: How long the threshold must stay crossed. For the soft level only. Default 30s.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                            rule: >-
                              self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                              && duration(self) >= duration('0s')
                        maxGracePeriod:
                          description: >-
                            Caps a pod's own termination grace. By default 1s for a hard Delete, and
                            otherwise no cap.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                            rule: >-
                              self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                              && duration(self) >= duration('0s')
                        method:
                          description: |-
                            Evict honours disruption budgets; Delete is graceful but ignores them; Kill sends SIGKILL and
                            removes the pod; Restart sends SIGKILL and keeps it. By default Evict when soft or under
                            Suggest, otherwise Kill, or Delete for disk signals.
                          enum:
                          - Evict
                          - Delete
                          - Kill
                          - Restart
                          type: string
                        mode:
                          description: By default the signal's mode.
                          enum:
                          - DryRun
                          - Suggest
                          - Enforce
                          type: string
                        threshold:
                          description: |-
                            The level is crossed when less than this is available: a quantity such as 300Mi, or a
                            percentage of the signal's capacity.
                          maxLength: 24
                          minimum: 0.0
                          pattern: >-
                            ^([+]?([0-9]+([eE][+]?[0-9]{1,9})?|([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[mkMGTPE]))|([0-9]+([.][0-9]{0,4})?|[.][0-9]{1,4})%)$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: the suffix m means thousandths; for mebibytes, write Mi
                            rule: "!(type(self) == string && self.endsWith('m'))"
                          - message: "must be below 100%; to turn a level off, set enabled: false"
                            rule: "!(type(self) == string && self.endsWith('%')) || (type(self) == int ? double(self) : self.endsWith('%') ? double(self.substring(0, size(self) - 1)) : quantity(self).asApproximateFloat()) < 100.0"
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .threshold
                        message: "must be above zero; to turn the level off, set enabled: false"
                        rule: "!has(self.threshold) || (type(self.threshold) == int ? double(self.threshold) : self.threshold.endsWith('%') ? double(self.threshold.substring(0, size(self.threshold) - 1)) : quantity(self.threshold).asApproximateFloat()) > 0.0 || (type(self.threshold) == string && !self.threshold.endsWith('%') && !isQuantity(self.threshold))"
                    minimumReclaim:
                      description: |-
                        How far above the threshold an eviction aims: a quantity or a percentage of capacity.
                        By default a third of the hard threshold, or a tenth for disk signals.
                      maxLength: 24
                      minimum: 0.0
                      pattern: >-
                        ^([+]?([0-9]+([eE][+]?[0-9]{1,9})?|([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[mkMGTPE]))|([0-9]+([.][0-9]{0,4})?|[.][0-9]{1,4})%)$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: the suffix m means thousandths; for mebibytes, write Mi
                        rule: "!(type(self) == string && self.endsWith('m'))"
                      - message: "must be below 100%; to turn a level off, set enabled: false"
                        rule: "!(type(self) == string && self.endsWith('%')) || (type(self) == int ? double(self) : self.endsWith('%') ? double(self.substring(0, size(self) - 1)) : quantity(self).asApproximateFloat()) < 100.0"
                    mode:
                      description: The mode of both levels. By default the policy's.
                      enum:
                      - DryRun
                      - Suggest
                      - Enforce
                      type: string
                    soft:
                      description: >-
                        The early level, at which pods leave gracefully. By default 1.5 times the hard
                        threshold.
                      properties:
                        enabled:
                          description: False turns the level off.
                          type: boolean
                        for:
                          description: How long the threshold must stay crossed. For the soft level only. Default 30s.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                            rule: >-
                              self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                              && duration(self) >= duration('0s')
                        maxGracePeriod:
                          description: >-
                            Caps a pod's own termination grace. By default 1s for a hard Delete, and
                            otherwise no cap.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                            rule: >-
                              self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                              && duration(self) >= duration('0s')
                        method:
                          description: |-
                            Evict honours disruption budgets; Delete is graceful but ignores them; Kill sends SIGKILL and
                            removes the pod; Restart sends SIGKILL and keeps it. By default Evict when soft or under
                            Suggest, otherwise Kill, or Delete for disk signals.
                          enum:
                          - Evict
                          - Delete
                          - Kill
                          - Restart
                          type: string
                        mode:
                          description: By default the signal's mode.
                          enum:
                          - DryRun
                          - Suggest
                          - Enforce
                          type: string
                        threshold:
                          description: |-
                            The level is crossed when less than this is available: a quantity such as 300Mi, or a
                            percentage of the signal's capacity.
                          maxLength: 24
                          minimum: 0.0
                          pattern: >-
                            ^([+]?([0-9]+([eE][+]?[0-9]{1,9})?|([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[mkMGTPE]))|([0-9]+([.][0-9]{0,4})?|[.][0-9]{1,4})%)$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: the suffix m means thousandths; for mebibytes, write Mi
                            rule: "!(type(self) == string && self.endsWith('m'))"
                          - message: "must be below 100%; to turn a level off, set enabled: false"
                            rule: "!(type(self) == string && self.endsWith('%')) || (type(self) == int ? double(self) : self.endsWith('%') ? double(self.substring(0, size(self) - 1)) : quantity(self).asApproximateFloat()) < 100.0"
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .threshold
                        message: "must be above zero; to turn the level off, set enabled: false"
                        rule: "!has(self.threshold) || (type(self.threshold) == int ? double(self.threshold) : self.threshold.endsWith('%') ? double(self.threshold.substring(0, size(self.threshold) - 1)) : quantity(self.threshold).asApproximateFloat()) > 0.0 || (type(self.threshold) == string && !self.threshold.endsWith('%') && !isQuantity(self.threshold))"
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .hard.for
                    message: the hard level acts at once; only soft takes `for`
                    rule: "!has(self.hard) || !has(self.hard.__for__)"
                  - fieldPath: .soft.threshold
                    message: >-
                      is below the hard threshold; soft must be crossed first, so it needs the larger
                      threshold
                    rule: "!(has(self.soft) && has(self.soft.threshold) && has(self.hard) && has(self.hard.threshold)) || (has(self.soft.enabled) && !self.soft.enabled) || (has(self.hard.enabled) && !self.hard.enabled) || (type(self.soft.threshold) == string && self.soft.threshold.endsWith('%')) != (type(self.hard.threshold) == string && self.hard.threshold.endsWith('%')) || (type(self.soft.threshold) == int ? double(self.soft.threshold) : self.soft.threshold.endsWith('%') ? double(self.soft.threshold.substring(0, size(self.soft.threshold) - 1)) : quantity(self.soft.threshold).asApproximateFloat()) >= (type(self.hard.threshold) == int ? double(self.hard.threshold) : self.hard.threshold.endsWith('%') ? double(self.hard.threshold.substring(0, size(self.hard.threshold) - 1)) : quantity(self.hard.threshold).asApproximateFloat())"
                description: |-
                  Settings by signal, merged over the defaults. The signals are memory.available,
                  allocatableMemory.available, pid.available, and available and inodesFree of nodefs, imagefs
                  and containerfs. A disk signal stays in DryRun unless it is named here.
                maxProperties: 9
                type: object
                x-kubernetes-validations:
                - message: >-
                    unknown signal; use memory.available, allocatableMemory.available,
                    pid.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree,
                    containerfs.available, containerfs.inodesFree
                  rule: >-
                    self.all(name, name in ['memory.available', 'allocatableMemory.available',
                    'pid.available', 'nodefs.available', 'nodefs.inodesFree', 'imagefs.available',
                    'imagefs.inodesFree', 'containerfs.available', 'containerfs.inodesFree'])
                - fieldPath: "['memory.available'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 2% (300Mi to 4Gi); soft must be crossed
                    first, so it needs the larger threshold
                  rule: "!('memory.available' in self && has(self['memory.available'].soft) && has(self['memory.available'].soft.threshold) && !(has(self['memory.available'].enabled) && !self['memory.available'].enabled) && !(has(self['memory.available'].soft.enabled) && !self['memory.available'].soft.enabled) && !(has(self['memory.available'].hard) && (has(self['memory.available'].hard.threshold) || (has(self['memory.available'].hard.enabled) && !self['memory.available'].hard.enabled))) && !(type(self['memory.available'].soft.threshold) == string && self['memory.available'].soft.threshold.endsWith('%')) && (type(self['memory.available'].soft.threshold) == int ? double(self['memory.available'].soft.threshold) : self['memory.available'].soft.threshold.endsWith('%') ? double(self['memory.available'].soft.threshold.substring(0, size(self['memory.available'].soft.threshold) - 1)) : quantity(self['memory.available'].soft.threshold).asApproximateFloat()) < 314572800.0)"
                - fieldPath: "['pid.available'].soft.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('pid.available' in self && has(self['pid.available'].soft) && has(self['pid.available'].soft.threshold) && (type(self['pid.available'].soft.threshold) == string && self['pid.available'].soft.threshold.endsWith('i')))"
                - fieldPath: "['pid.available'].hard.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('pid.available' in self && has(self['pid.available'].hard) && has(self['pid.available'].hard.threshold) && (type(self['pid.available'].hard.threshold) == string && self['pid.available'].hard.threshold.endsWith('i')))"
                - fieldPath: "['pid.available'].minimumReclaim"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('pid.available' in self && has(self['pid.available'].minimumReclaim) && (type(self['pid.available'].minimumReclaim) == string && self['pid.available'].minimumReclaim.endsWith('i')))"
                - fieldPath: "['pid.available'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 5%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('pid.available' in self && has(self['pid.available'].soft) && has(self['pid.available'].soft.threshold) && !(has(self['pid.available'].enabled) && !self['pid.available'].enabled) && !(has(self['pid.available'].soft.enabled) && !self['pid.available'].soft.enabled) && !(has(self['pid.available'].hard) && (has(self['pid.available'].hard.threshold) || (has(self['pid.available'].hard.enabled) && !self['pid.available'].hard.enabled))) && (type(self['pid.available'].soft.threshold) == string && self['pid.available'].soft.threshold.endsWith('%')) && (type(self['pid.available'].soft.threshold) == int ? double(self['pid.available'].soft.threshold) : self['pid.available'].soft.threshold.endsWith('%') ? double(self['pid.available'].soft.threshold.substring(0, size(self['pid.available'].soft.threshold) - 1)) : quantity(self['pid.available'].soft.threshold).asApproximateFloat()) < 5.0)"
                - fieldPath: "['nodefs.available'].soft.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('nodefs.available' in self && has(self['nodefs.available'].soft) && has(self['nodefs.available'].soft.method) && self['nodefs.available'].soft.method in ['Kill', 'Restart'])"
                - fieldPath: "['nodefs.available'].hard.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('nodefs.available' in self && has(self['nodefs.available'].hard) && has(self['nodefs.available'].hard.method) && self['nodefs.available'].hard.method in ['Kill', 'Restart'])"
                - fieldPath: "['nodefs.available'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 12%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('nodefs.available' in self && has(self['nodefs.available'].soft) && has(self['nodefs.available'].soft.threshold) && !(has(self['nodefs.available'].enabled) && !self['nodefs.available'].enabled) && !(has(self['nodefs.available'].soft.enabled) && !self['nodefs.available'].soft.enabled) && !(has(self['nodefs.available'].hard) && (has(self['nodefs.available'].hard.threshold) || (has(self['nodefs.available'].hard.enabled) && !self['nodefs.available'].hard.enabled))) && (type(self['nodefs.available'].soft.threshold) == string && self['nodefs.available'].soft.threshold.endsWith('%')) && (type(self['nodefs.available'].soft.threshold) == int ? double(self['nodefs.available'].soft.threshold) : self['nodefs.available'].soft.threshold.endsWith('%') ? double(self['nodefs.available'].soft.threshold.substring(0, size(self['nodefs.available'].soft.threshold) - 1)) : quantity(self['nodefs.available'].soft.threshold).asApproximateFloat()) < 12.0)"
                - fieldPath: "['nodefs.inodesFree'].soft.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('nodefs.inodesFree' in self && has(self['nodefs.inodesFree'].soft) && has(self['nodefs.inodesFree'].soft.threshold) && (type(self['nodefs.inodesFree'].soft.threshold) == string && self['nodefs.inodesFree'].soft.threshold.endsWith('i')))"
                - fieldPath: "['nodefs.inodesFree'].hard.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('nodefs.inodesFree' in self && has(self['nodefs.inodesFree'].hard) && has(self['nodefs.inodesFree'].hard.threshold) && (type(self['nodefs.inodesFree'].hard.threshold) == string && self['nodefs.inodesFree'].hard.threshold.endsWith('i')))"
                - fieldPath: "['nodefs.inodesFree'].minimumReclaim"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('nodefs.inodesFree' in self && has(self['nodefs.inodesFree'].minimumReclaim) && (type(self['nodefs.inodesFree'].minimumReclaim) == string && self['nodefs.inodesFree'].minimumReclaim.endsWith('i')))"
                - fieldPath: "['nodefs.inodesFree'].soft.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('nodefs.inodesFree' in self && has(self['nodefs.inodesFree'].soft) && has(self['nodefs.inodesFree'].soft.method) && self['nodefs.inodesFree'].soft.method in ['Kill', 'Restart'])"
                - fieldPath: "['nodefs.inodesFree'].hard.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('nodefs.inodesFree' in self && has(self['nodefs.inodesFree'].hard) && has(self['nodefs.inodesFree'].hard.method) && self['nodefs.inodesFree'].hard.method in ['Kill', 'Restart'])"
                - fieldPath: "['nodefs.inodesFree'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 6%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('nodefs.inodesFree' in self && has(self['nodefs.inodesFree'].soft) && has(self['nodefs.inodesFree'].soft.threshold) && !(has(self['nodefs.inodesFree'].enabled) && !self['nodefs.inodesFree'].enabled) && !(has(self['nodefs.inodesFree'].soft.enabled) && !self['nodefs.inodesFree'].soft.enabled) && !(has(self['nodefs.inodesFree'].hard) && (has(self['nodefs.inodesFree'].hard.threshold) || (has(self['nodefs.inodesFree'].hard.enabled) && !self['nodefs.inodesFree'].hard.enabled))) && (type(self['nodefs.inodesFree'].soft.threshold) == string && self['nodefs.inodesFree'].soft.threshold.endsWith('%')) && (type(self['nodefs.inodesFree'].soft.threshold) == int ? double(self['nodefs.inodesFree'].soft.threshold) : self['nodefs.inodesFree'].soft.threshold.endsWith('%') ? double(self['nodefs.inodesFree'].soft.threshold.substring(0, size(self['nodefs.inodesFree'].soft.threshold) - 1)) : quantity(self['nodefs.inodesFree'].soft.threshold).asApproximateFloat()) < 6.0)"
                - fieldPath: "['imagefs.available'].soft.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('imagefs.available' in self && has(self['imagefs.available'].soft) && has(self['imagefs.available'].soft.method) && self['imagefs.available'].soft.method in ['Kill', 'Restart'])"
                - fieldPath: "['imagefs.available'].hard.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('imagefs.available' in self && has(self['imagefs.available'].hard) && has(self['imagefs.available'].hard.method) && self['imagefs.available'].hard.method in ['Kill', 'Restart'])"
                - fieldPath: "['imagefs.available'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 12%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('imagefs.available' in self && has(self['imagefs.available'].soft) && has(self['imagefs.available'].soft.threshold) && !(has(self['imagefs.available'].enabled) && !self['imagefs.available'].enabled) && !(has(self['imagefs.available'].soft.enabled) && !self['imagefs.available'].soft.enabled) && !(has(self['imagefs.available'].hard) && (has(self['imagefs.available'].hard.threshold) || (has(self['imagefs.available'].hard.enabled) && !self['imagefs.available'].hard.enabled))) && (type(self['imagefs.available'].soft.threshold) == string && self['imagefs.available'].soft.threshold.endsWith('%')) && (type(self['imagefs.available'].soft.threshold) == int ? double(self['imagefs.available'].soft.threshold) : self['imagefs.available'].soft.threshold.endsWith('%') ? double(self['imagefs.available'].soft.threshold.substring(0, size(self['imagefs.available'].soft.threshold) - 1)) : quantity(self['imagefs.available'].soft.threshold).asApproximateFloat()) < 12.0)"
                - fieldPath: "['imagefs.inodesFree'].soft.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('imagefs.inodesFree' in self && has(self['imagefs.inodesFree'].soft) && has(self['imagefs.inodesFree'].soft.threshold) && (type(self['imagefs.inodesFree'].soft.threshold) == string && self['imagefs.inodesFree'].soft.threshold.endsWith('i')))"
                - fieldPath: "['imagefs.inodesFree'].hard.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('imagefs.inodesFree' in self && has(self['imagefs.inodesFree'].hard) && has(self['imagefs.inodesFree'].hard.threshold) && (type(self['imagefs.inodesFree'].hard.threshold) == string && self['imagefs.inodesFree'].hard.threshold.endsWith('i')))"
                - fieldPath: "['imagefs.inodesFree'].minimumReclaim"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('imagefs.inodesFree' in self && has(self['imagefs.inodesFree'].minimumReclaim) && (type(self['imagefs.inodesFree'].minimumReclaim) == string && self['imagefs.inodesFree'].minimumReclaim.endsWith('i')))"
                - fieldPath: "['imagefs.inodesFree'].soft.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('imagefs.inodesFree' in self && has(self['imagefs.inodesFree'].soft) && has(self['imagefs.inodesFree'].soft.method) && self['imagefs.inodesFree'].soft.method in ['Kill', 'Restart'])"
                - fieldPath: "['imagefs.inodesFree'].hard.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('imagefs.inodesFree' in self && has(self['imagefs.inodesFree'].hard) && has(self['imagefs.inodesFree'].hard.method) && self['imagefs.inodesFree'].hard.method in ['Kill', 'Restart'])"
                - fieldPath: "['imagefs.inodesFree'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 6%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('imagefs.inodesFree' in self && has(self['imagefs.inodesFree'].soft) && has(self['imagefs.inodesFree'].soft.threshold) && !(has(self['imagefs.inodesFree'].enabled) && !self['imagefs.inodesFree'].enabled) && !(has(self['imagefs.inodesFree'].soft.enabled) && !self['imagefs.inodesFree'].soft.enabled) && !(has(self['imagefs.inodesFree'].hard) && (has(self['imagefs.inodesFree'].hard.threshold) || (has(self['imagefs.inodesFree'].hard.enabled) && !self['imagefs.inodesFree'].hard.enabled))) && (type(self['imagefs.inodesFree'].soft.threshold) == string && self['imagefs.inodesFree'].soft.threshold.endsWith('%')) && (type(self['imagefs.inodesFree'].soft.threshold) == int ? double(self['imagefs.inodesFree'].soft.threshold) : self['imagefs.inodesFree'].soft.threshold.endsWith('%') ? double(self['imagefs.inodesFree'].soft.threshold.substring(0, size(self['imagefs.inodesFree'].soft.threshold) - 1)) : quantity(self['imagefs.inodesFree'].soft.threshold).asApproximateFloat()) < 6.0)"
                - fieldPath: "['containerfs.available'].soft.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('containerfs.available' in self && has(self['containerfs.available'].soft) && has(self['containerfs.available'].soft.method) && self['containerfs.available'].soft.method in ['Kill', 'Restart'])"
                - fieldPath: "['containerfs.available'].hard.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('containerfs.available' in self && has(self['containerfs.available'].hard) && has(self['containerfs.available'].hard.method) && self['containerfs.available'].hard.method in ['Kill', 'Restart'])"
                - fieldPath: "['containerfs.available'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 12%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('containerfs.available' in self && has(self['containerfs.available'].soft) && has(self['containerfs.available'].soft.threshold) && !(has(self['containerfs.available'].enabled) && !self['containerfs.available'].enabled) && !(has(self['containerfs.available'].soft.enabled) && !self['containerfs.available'].soft.enabled) && !(has(self['containerfs.available'].hard) && (has(self['containerfs.available'].hard.threshold) || (has(self['containerfs.available'].hard.enabled) && !self['containerfs.available'].hard.enabled))) && (type(self['containerfs.available'].soft.threshold) == string && self['containerfs.available'].soft.threshold.endsWith('%')) && (type(self['containerfs.available'].soft.threshold) == int ? double(self['containerfs.available'].soft.threshold) : self['containerfs.available'].soft.threshold.endsWith('%') ? double(self['containerfs.available'].soft.threshold.substring(0, size(self['containerfs.available'].soft.threshold) - 1)) : quantity(self['containerfs.available'].soft.threshold).asApproximateFloat()) < 12.0)"
                - fieldPath: "['containerfs.inodesFree'].soft.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('containerfs.inodesFree' in self && has(self['containerfs.inodesFree'].soft) && has(self['containerfs.inodesFree'].soft.threshold) && (type(self['containerfs.inodesFree'].soft.threshold) == string && self['containerfs.inodesFree'].soft.threshold.endsWith('i')))"
                - fieldPath: "['containerfs.inodesFree'].hard.threshold"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('containerfs.inodesFree' in self && has(self['containerfs.inodesFree'].hard) && has(self['containerfs.inodesFree'].hard.threshold) && (type(self['containerfs.inodesFree'].hard.threshold) == string && self['containerfs.inodesFree'].hard.threshold.endsWith('i')))"
                - fieldPath: "['containerfs.inodesFree'].minimumReclaim"
                  message: >-
                    PIDs and inodes are counted, so Ki, Mi and Gi do not apply; write a number or a
                    percentage
                  rule: "!('containerfs.inodesFree' in self && has(self['containerfs.inodesFree'].minimumReclaim) && (type(self['containerfs.inodesFree'].minimumReclaim) == string && self['containerfs.inodesFree'].minimumReclaim.endsWith('i')))"
                - fieldPath: "['containerfs.inodesFree'].soft.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('containerfs.inodesFree' in self && has(self['containerfs.inodesFree'].soft) && has(self['containerfs.inodesFree'].soft.method) && self['containerfs.inodesFree'].soft.method in ['Kill', 'Restart'])"
                - fieldPath: "['containerfs.inodesFree'].hard.method"
                  message: Kill and Restart free no disk; use Evict or Delete
                  rule: "!('containerfs.inodesFree' in self && has(self['containerfs.inodesFree'].hard) && has(self['containerfs.inodesFree'].hard.method) && self['containerfs.inodesFree'].hard.method in ['Kill', 'Restart'])"
                - fieldPath: "['containerfs.inodesFree'].soft.threshold"
                  message: >-
                    is below the default hard threshold of 6%; soft must be crossed first, so it
                    needs the larger threshold
                  rule: "!('containerfs.inodesFree' in self && has(self['containerfs.inodesFree'].soft) && has(self['containerfs.inodesFree'].soft.threshold) && !(has(self['containerfs.inodesFree'].enabled) && !self['containerfs.inodesFree'].enabled) && !(has(self['containerfs.inodesFree'].soft.enabled) && !self['containerfs.inodesFree'].soft.enabled) && !(has(self['containerfs.inodesFree'].hard) && (has(self['containerfs.inodesFree'].hard.threshold) || (has(self['containerfs.inodesFree'].hard.enabled) && !self['containerfs.inodesFree'].hard.enabled))) && (type(self['containerfs.inodesFree'].soft.threshold) == string && self['containerfs.inodesFree'].soft.threshold.endsWith('%')) && (type(self['containerfs.inodesFree'].soft.threshold) == int ? double(self['containerfs.inodesFree'].soft.threshold) : self['containerfs.inodesFree'].soft.threshold.endsWith('%') ? double(self['containerfs.inodesFree'].soft.threshold.substring(0, size(self['containerfs.inodesFree'].soft.threshold) - 1)) : quantity(self['containerfs.inodesFree'].soft.threshold).asApproximateFloat()) < 6.0)"
              taint:
                description: |-
                  The effect of the taint on a node under pressure, in every mode. By default NoSchedule under
                  Enforce, PreferNoSchedule under Suggest and None under DryRun.
                enum:
                - NoSchedule
                - PreferNoSchedule
                - None
                type: string
              throttle:
                description: |-
                  Slows a leak that is too fast for a graceful end, at the soft memory level and for
                  containerLimits. It needs cgroup v2 and the chart's agent.throttle. Absent is off.
                properties:
                  maxDuration:
                    description: The longest that a pod is slowed. Default 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxDuration
                  message: must be from 1s to 1h; a throttled pod is out of service
                  rule: "!has(self.maxDuration) || (duration(self.maxDuration) >= duration('1s') && duration(self.maxDuration) <= duration('1h'))"
              transitionPeriod:
                description: How long a taint and a node condition outlast the pressure. Default 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                  rule: >-
                    self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                    && duration(self) >= duration('0s')
            type: object
            x-kubernetes-validations:
            - fieldPath: .signals
              message: "soft.method: Kill and Restart cannot be suggested; use Evict or Delete, or give the level mode: Enforce"
              rule: "!has(self.signals) || self.signals.all(name, !(has(self.signals[name].soft) && has(self.signals[name].soft.method) && self.signals[name].soft.method in ['Kill', 'Restart']) || (has(self.signals[name].soft.mode) ? self.signals[name].soft.mode : has(self.signals[name].mode) ? self.signals[name].mode : has(self.mode) ? self.mode : 'DryRun') != 'Suggest')"
            - fieldPath: .signals
              message: "hard.method: Kill and Restart cannot be suggested; use Evict or Delete, or give the level mode: Enforce"
              rule: "!has(self.signals) || self.signals.all(name, !(has(self.signals[name].hard) && has(self.signals[name].hard.method) && self.signals[name].hard.method in ['Kill', 'Restart']) || (has(self.signals[name].hard.mode) ? self.signals[name].hard.mode : has(self.signals[name].mode) ? self.signals[name].mode : has(self.mode) ? self.mode : 'DryRun') != 'Suggest')"
            - fieldPath: .containerLimits.method
              message: "Terminate cannot be suggested; use Evict or Delete, or give containerLimits mode: Enforce"
              rule: >-
                self.?containerLimits.?method.orValue('') != 'Terminate' ||
                self.containerLimits.?mode.orValue(self.?mode.orValue('')) != 'Suggest'
          status:
            description: What the controller has found. It may lag a change by some seconds.
            properties:
              conditions:
                default: []
                description: |-
                  The first is InForce. Its reason is InForce, PartlyShadowed, Shadowed, NoMatchingNode or
                  Invalid. ThrottleUnavailable follows while the policy asks for a throttle where none can work.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 2
                type: array
              nodes:
                default: 0
                description: On how many nodes the policy is in force.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: EvictionPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evictionrecords.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: EvictionRecord
    plural: evictionrecords
    singular: evictionrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.pod.namespace
      name: Pod namespace
      type: string
    - jsonPath: .spec.pod.name
      name: Pod
      type: string
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .spec.time
      name: Age
      type: date
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.suggestion.decidedBy
      name: Decided by
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Outlasts the Events and the node, for `bailiff report` and `bailiff incident`.
          It is kept in bailiff's namespace.
        properties:
          spec:
            description: One thing that happened to one pod. Immutable.
            properties:
              action:
                description: |-
                  WouldEvict, Suggested and Evicted are bailiff's. KubeletEvicted is an eviction for node
                  pressure, and OOMKilled a kill by the kernel; oomKill says whose memory had run out.
                  Denied, Expired, Withdrawn and Failed are the ends of a suggestion that evicted no pod.
                enum:
                - WouldEvict
                - Suggested
                - Evicted
                - KubeletEvicted
                - OOMKilled
                - Denied
                - Expired
                - Withdrawn
                - Failed
                type: string
              disruptionBudget:
                description: |-
                  What the pod's PodDisruptionBudget would have said to an eviction when the agent named the
                  pod. Only the method Evict asks it. Absent if that is not known.
                enum:
                - NoBudget
                - Allows
                - Blocks
                type: string
              dueAt:
                description: "For containerLimits: when the container was expected to reach its limit."
                format: date-time
                type: string
              evidence:
                description: "The figures behind the reason, in the signal's unit: bytes, inodes or tasks."
                properties:
                  observed:
                    default: 0
                    description: What the node had left.
                    format: int64
                    type: integer
                  request:
                    default: 0
                    description: What the pod had requested.
                    format: int64
                    type: integer
                  threshold:
                    default: 0
                    description: The threshold that was crossed.
                    format: int64
                    type: integer
                  usage:
                    default: 0
                    description: What the pod held.
                    format: int64
                    type: integer
                type: object
              level:
                description: The level that fired.
                enum:
                - Soft
                - Hard
                type: string
              method:
                description: How the pod was removed, or would have been.
                enum:
                - Evict
                - Delete
                - Kill
                - Restart
                - Terminate
                type: string
              nodeName:
                description: The node that the pod was on.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              oomKill:
                description: "For OOMKilled: what is known of the kill."
                properties:
                  container:
                    description: The container that the process was in.
                    maxLength: 253
                    type: string
                  count:
                    description: |-
                      How many kills the agent has seen in this pod. After the fifth, only the 8th, the 16th and
                      so on have a record.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  limit:
                    description: Whose memory had run out.
                    enum:
                    - Container
                    - Pod
                    - AllPods
                    - Node
                    type: string
                  memory:
                    description: In bytes, what that memory was made of. For Node, what the process held.
                    properties:
                      anonymous:
                        default: 0
                        description: Heaps and stacks.
                        format: int64
                        type: integer
                      kernel:
                        default: 0
                        description: What the kernel held for it, such as page tables and socket buffers.
                        format: int64
                        type: integer
                      pageCache:
                        default: 0
                        description: Other files.
                        format: int64
                        type: integer
                      shared:
                        default: 0
                        description: Shared memory, and files in a tmpfs.
                        format: int64
                        type: integer
                    type: object
                  process:
                    description: >-
                      The process's name, without its arguments. Absent if the kernel's log could not
                      be read.
                    maxLength: 253
                    type: string
                required:
                - count
                - limit
                type: object
              picture:
                description: The node before it happened. Absent if the agent had no history of the pod.
                properties:
                  candidates:
                    description: The pods that would have gone next, the first first.
                    items:
                      properties:
                        limit:
                          description: "Where the record is about a memory limit: that limit. The curve is then of what counts against it."
                          format: int64
                          type: integer
                        name:
                          description: The pod's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: The pod's namespace.
                          maxLength: 63
                          type: string
                        priority:
                          description: The pod's priority.
                          format: int32
                          type: integer
                        request:
                          description: What the pod had requested.
                          format: int64
                          type: integer
                        usage:
                          description: "What it held: the most of each step."
                          items:
                            format: int64
                            type: integer
                          maxItems: 40
                          type: array
                      required:
                      - name
                      - namespace
                      - priority
                      - request
                      - usage
                      type: object
                    maxItems: 3
                    type: array
                  capacity:
                    description: All that the node has.
                    format: int64
                    type: integer
                  moreProtected:
                    default: 0
                    description: How many more were protected than are listed.
                    format: int32
                    type: integer
                  outsidePods:
                    description: What was in use outside the pods.
                    items:
                      format: int64
                      type: integer
                    maxItems: 40
                    type: array
                  policy:
                    description: The policy in force.
                    properties:
                      levels:
                        description: The signal's levels on this node.
                        items:
                          properties:
                            level:
                              description: Soft or Hard.
                              enum:
                              - Soft
                              - Hard
                              type: string
                            method:
                              description: How it removes a pod.
                              enum:
                              - Evict
                              - Delete
                              - Kill
                              - Restart
                              type: string
                            mode:
                              description: DryRun also under a pause, and just after a change of policy.
                              enum:
                              - DryRun
                              - Suggest
                              - Enforce
                              type: string
                            threshold:
                              description: The level fires below this.
                              format: int64
                              type: integer
                          required:
                          - level
                          - method
                          - mode
                          - threshold
                          type: object
                        maxItems: 2
                        type: array
                      mode:
                        description: The policy's own mode.
                        enum:
                        - DryRun
                        - Suggest
                        - Enforce
                        type: string
                      name:
                        description: The EvictionPolicy. Absent under the built-in defaults.
                        maxLength: 253
                        type: string
                      pausedBy:
                        description: The first EvictionPauses that applied.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 3
                        type: array
                      source:
                        description: "For a plugin or containerLimits: its settings, in words."
                        maxLength: 160
                        type: string
                    required:
                    - mode
                    type: object
                  protected:
                    description: The pods that could not be evicted, or only as a last resort, the largest first.
                    items:
                      properties:
                        name:
                          description: The pod's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: The pod's namespace.
                          maxLength: 63
                          type: string
                        usage:
                          description: What it held.
                          format: int64
                          type: integer
                        why:
                          description: Why it could not be evicted.
                          maxLength: 160
                          type: string
                      required:
                      - name
                      - namespace
                      - usage
                      - why
                      type: object
                    maxItems: 8
                    type: array
                  room:
                    description: "What the node had left: the least of each step."
                    items:
                      format: int64
                      type: integer
                    maxItems: 40
                    type: array
                  signal:
                    description: "The signal that the amounts are of: bytes, inodes or tasks."
                    maxLength: 63
                    type: string
                  stepMillis:
                    description: The time between two points of a curve.
                    format: int64
                    type: integer
                  time:
                    description: When the pod was chosen, or the kill was noticed.
                    format: date-time
                    type: string
                  victim:
                    description: The record's pod.
                    properties:
                      limit:
                        description: "Where the record is about a memory limit: that limit. The curve is then of what counts against it."
                        format: int64
                        type: integer
                      name:
                        description: The pod's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: The pod's namespace.
                        maxLength: 63
                        type: string
                      priority:
                        description: The pod's priority.
                        format: int32
                        type: integer
                      request:
                        description: What the pod had requested.
                        format: int64
                        type: integer
                      usage:
                        description: "What it held: the most of each step."
                        items:
                          format: int64
                          type: integer
                        maxItems: 40
                        type: array
                    required:
                    - name
                    - namespace
                    - priority
                    - request
                    - usage
                    type: object
                required:
                - capacity
                - policy
                - room
                - signal
                - stepMillis
                - time
                - victim
                type: object
                x-kubernetes-map-type: atomic
              pod:
                description: The pod.
                properties:
                  name:
                    description: The pod's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: The pod's namespace.
                    maxLength: 63
                    type: string
                  uid:
                    description: The pod's UID.
                    maxLength: 64
                    type: string
                  workload:
                    description: Such as `Deployment/web`. Absent if nothing controls the pod.
                    maxLength: 1024
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
              reason:
                default: ""
                description: What was measured, and why this pod.
                maxLength: 1024
                type: string
              resource:
                description: What the node ran short of. Absent for a plugin, and for a pod's own limit.
                enum:
                - memory
                - pid
                - disk
                type: string
              source:
                description: The signal or plugin that asked; or `kubelet`, or `kernel`.
                maxLength: 253
                type: string
              suggestion:
                description: The EvictionSuggestion that this is about, and how it was decided.
                properties:
                  decidedAt:
                    description: When it was decided.
                    format: date-time
                    type: string
                  decidedBy:
                    description: The user who decided.
                    maxLength: 1024
                    type: string
                  decision:
                    description: Absent if nobody had decided.
                    enum:
                    - Approved
                    - Denied
                    type: string
                  decisionReason:
                    description: Why it was decided so.
                    maxLength: 1024
                    type: string
                  message:
                    description: How it ended, in the controller's words.
                    maxLength: 1024
                    type: string
                  name:
                    description: Its name, in the pod's namespace.
                    maxLength: 253
                    type: string
                  rule:
                    description: The ApprovalPolicy rule, if the decision was automatic.
                    maxLength: 253
                    type: string
                  uid:
                    description: Its UID, which all of its records share.
                    maxLength: 64
                    type: string
                required:
                - name
                - uid
                type: object
              time:
                description: >-
                  When it happened, by the clock of the node or, for an approved suggestion, the
                  controller.
                format: date-time
                type: string
            required:
            - action
            - nodeName
            - pod
            - source
            - time
            type: object
            x-kubernetes-validations:
            - message: a record is immutable
              rule: self == oldSelf
          status:
            description: What became known only later. Each field is set once.
            properties:
              after:
                description: The node afterwards. Absent if the agent did not live to see it.
                properties:
                  room:
                    description: >-
                      What the node had left, in equal steps from the picture's time. The last point
                      is at `time`.
                    items:
                      format: int64
                      type: integer
                    maxItems: 40
                    type: array
                  time:
                    description: When it was read.
                    format: date-time
                    type: string
                  usage:
                    description: What the pod held then. Absent if it had left the node.
                    format: int64
                    type: integer
                required:
                - room
                - time
                type: object
                x-kubernetes-map-type: atomic
              outcome:
                description: "For Suggested: how the suggestion ended. A record of its own has the details."
                enum:
                - Pending
                - Approved
                - Evicting
                - Evicted
                - Denied
                - Withdrawn
                - Expired
                - Failed
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .after
              message: is set once
              rule: "!has(oldSelf.after) || (has(self.after) && self.after == oldSelf.after)"
            - fieldPath: .outcome
              message: is set once
              rule: "!has(oldSelf.outcome) || (has(self.outcome) && self.outcome == oldSelf.outcome)"
        required:
        - spec
        title: EvictionRecord
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    - jsonPath: .spec.pod.name
    served: true
    storage: true
    subresources:
      status: {}
---
# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evictionsuggestions.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: EvictionSuggestion
    plural: evictionsuggestions
    singular: evictionsuggestion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .spec.urgency
      name: Urgency
      type: string
    - jsonPath: .spec.method
      name: Method
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .spec.pod.name
      name: Pod
      priority: 1
      type: string
    - jsonPath: .status.decidedBy
      name: Decided by
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Asks that one pod be evicted. The controller evicts it once status.decision is
          Approved.
        properties:
          spec:
            description: Which pod should be evicted, and why.
            properties:
              dueAt:
                description: >-
                  When the kernel is expected to kill the pod. Among suggestions of the same
                  urgency, the earliest is carried out first.
                format: date-time
                type: string
              evidence:
                description: "The figures behind the reason, in the signal's unit: bytes, inodes or tasks."
                properties:
                  observed:
                    default: 0
                    description: What the node had left.
                    format: int64
                    type: integer
                  request:
                    default: 0
                    description: What the pod had requested.
                    format: int64
                    type: integer
                  threshold:
                    default: 0
                    description: The threshold that was crossed.
                    format: int64
                    type: integer
                  usage:
                    default: 0
                    description: What the pod held.
                    format: int64
                    type: integer
                type: object
              expiresAt:
                description: When the suggestion lapses. The agent renews it while the pressure lasts.
                format: date-time
                type: string
              gracePeriodSeconds:
                description: Caps the pod's own termination grace. It changes only together with urgency.
                format: int32
                maximum: 2147483647.0
                minimum: 1.0
                type: integer
              method:
                default: Evict
                description: Evict honours PodDisruptionBudgets; Delete does not. Immutable.
                enum:
                - Evict
                - Delete
                type: string
              nodeName:
                description: The node that the pod is on. Immutable.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              pod:
                description: The pod, in this object's namespace. Immutable.
                properties:
                  name:
                    description: The pod's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  uid:
                    description: The pod's UID, so that a namesake is never evicted in its place.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - name
                - uid
                type: object
              reason:
                default: ""
                description: What was measured, and why this pod.
                maxLength: 1024
                type: string
              source:
                description: The signal or plugin that asks. Immutable.
                maxLength: 253
                minLength: 1
                type: string
              urgency:
                description: Hard is carried out before Soft. It can only rise.
                enum:
                - Soft
                - Hard
                type: string
              withdrawn:
                default: false
                description: The author no longer asks. It only turns true.
                type: boolean
            required:
            - expiresAt
            - nodeName
            - pod
            - source
            - urgency
            type: object
            x-kubernetes-validations:
            - fieldPath: .pod
              message: is immutable
              rule: self.pod == oldSelf.pod
            - fieldPath: .nodeName
              message: is immutable
              rule: self.nodeName == oldSelf.nodeName
            - fieldPath: .source
              message: is immutable
              rule: self.source == oldSelf.source
            - fieldPath: .method
              message: is immutable
              rule: self.method == oldSelf.method
            - fieldPath: .urgency
              message: only rises
              rule: self.urgency == 'Hard' || oldSelf.urgency == 'Soft'
            - fieldPath: .withdrawn
              message: only turns true
              rule: self.withdrawn || !oldSelf.withdrawn
            - fieldPath: .gracePeriodSeconds
              message: changes only together with urgency
              rule: >-
                self.urgency != oldSelf.urgency || self.?gracePeriodSeconds.orValue(0) ==
                oldSelf.?gracePeriodSeconds.orValue(0)
          status:
            default:
              phase: Pending
            description: >-
              The answer. An approver writes decision, decidedBy and decisionReason; the rest
              is the controller's.
            properties:
              decidedAt:
                description: When the decision was set.
                format: date-time
                type: string
              decidedBy:
                description: The user who set the decision. Admission requires it to be the caller.
                maxLength: 1024
                type: string
              decision:
                description: Set once, while the phase is Pending.
                enum:
                - Approved
                - Denied
                type: string
              decisionReason:
                description: Why it was decided so.
                maxLength: 1024
                type: string
              finishedAt:
                description: When it reached a final phase.
                format: date-time
                type: string
              inFlight:
                description: Present while the eviction counts against maxInFlight.
                properties:
                  fitsOn:
                    description: The node on which requireFit found room.
                    maxLength: 253
                    type: string
                  readyPods:
                    description: The pod counts as replaced once the workload has this many Ready pods.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  until:
                    description: When the wait ends at the latest.
                    format: date-time
                    type: string
                  workload:
                    description: The workload that is to replace the pod.
                    maxLength: 1024
                    type: string
                required:
                - until
                type: object
              message:
                description: What the suggestion waits for, or how it ended.
                maxLength: 1024
                type: string
              phase:
                default: Pending
                description: Pending, Approved and Evicting are open; the other phases are final.
                enum:
                - Pending
                - Approved
                - Evicting
                - Evicted
                - Denied
                - Withdrawn
                - Expired
                - Failed
                type: string
              rule:
                description: The ApprovalPolicy rule, if the decision was automatic.
                maxLength: 253
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .decision
              message: is set once
              rule: "!has(oldSelf.decision) || (has(self.decision) ? has(oldSelf.decision) && self.decision == oldSelf.decision : !has(oldSelf.decision)) && (has(self.decidedBy) ? has(oldSelf.decidedBy) && self.decidedBy == oldSelf.decidedBy : !has(oldSelf.decidedBy)) && (has(self.rule) ? has(oldSelf.rule) && self.rule == oldSelf.rule : !has(oldSelf.rule))"
            - fieldPath: .decision
              message: "comes too late: the suggestion has ended"
              rule: has(oldSelf.decision) || !has(self.decision) || oldSelf.phase == 'Pending'
            - fieldPath: .decision
              message: must be set if decidedBy or decisionReason is
              rule: has(self.decision) || !(has(self.decidedBy) || has(self.decisionReason))
            - fieldPath: .phase
              message: is final
              rule: >-
                self.phase == oldSelf.phase || oldSelf.phase in ['Pending', 'Approved',
                'Evicting']
        required:
        - spec
        title: EvictionSuggestion
        type: object
        x-kubernetes-validations:
        - message: status cannot be removed
          rule: "!has(oldSelf.status) || has(self.status)"
    selectableFields:
    - jsonPath: .spec.nodeName
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
---
# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: NodeMaintenance
    plural: nodemaintenances
    singular: nodemaintenance
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress.gone
      name: Gone
      type: integer
    - jsonPath: .status.progress.total
      name: Total
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[0].message
      name: Message
      type: string
    - jsonPath: .spec.deadline
      name: Deadline
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Cordons and drains one node. Deleting it gives the node back.
        properties:
          spec:
            description: Which node, and how to drain it.
            properties:
              deadline:
                description: |-
                  The node is gone by then. A pod that has only its grace period left is removed, whatever
                  budgets, markers and the queue say.
                format: date-time
                type: string
              drain:
                description: How to drain.
                properties:
                  attempt:
                    description: >-
                      Any change to the spec starts the timeout anew. Raise this to change nothing
                      else.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  deleteEmptyDirData:
                    default: false
                    description: Also remove pods with an emptyDir, whose data is lost.
                    type: boolean
                  disableEviction:
                    default: false
                    description: Delete pods instead of evicting them, which ignores PodDisruptionBudgets.
                    type: boolean
                  enabled:
                    description: With false, the node is only cordoned. Default true.
                    type: boolean
                  force:
                    default: false
                    description: Also remove pods that no controller will replace.
                    type: boolean
                  gracePeriodSeconds:
                    description: Replaces each pod's own termination grace. 0 counts as 1.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  ignoreDaemonSets:
                    description: >-
                      With false, a DaemonSet's pod stops the drain. It stays on the node either way.
                      Default true.
                    type: boolean
                  podSelector:
                    description: Drain only these pods.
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
                  rules:
                    description: The first rule that selects a pod applies to it.
                    items:
                      description: Treats some pods differently.
                      properties:
                        behavior:
                          description: What becomes of the pods.
                          enum:
                          - Evict
                          - Skip
                          - WaitForCompletion
                          type: string
                        namespaceSelector:
                          description: By the labels of the pod's namespace. Absent is all.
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
                        order:
                          description: Pods of a lower order are gone before those of a higher one leave. Default 0.
                          format: int32
                          type: integer
                        podSelector:
                          description: By the pod's labels. Absent is all.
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
                      required:
                      - behavior
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .order
                        message: only an Evict rule can have an order
                        rule: "!has(self.order) || self.behavior == 'Evict'"
                    maxItems: 16
                    type: array
                  skipWaitForDeleteTimeout:
                    description: >-
                      Stop waiting for a pod this long after its grace has run out. Absent or 0 is
                      never.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  surge:
                    default: false
                    description: >-
                      Scale a single-replica Deployment to two, and evict its pod once the second is
                      Ready.
                    type: boolean
                  timeout:
                    description: >-
                      Evict nothing more this long after the drain has left the queue. Absent or 0 is
                      no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h
                      rule: >-
                        self.matches('^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                type: object
              nodeName:
                description: The node. Immutable.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: nodeName is immutable; create another NodeMaintenance for the other node
                  rule: self == oldSelf
              podOptions:
                description: |-
                  Options that apply to single pods, so that a pod which arrives later is not lost under them.
                  They add to those in drain.
                items:
                  description: What a drain may do to one pod.
                  properties:
                    deleteEmptyDirData:
                      default: false
                      description: Remove it though its emptyDir data is lost.
                      type: boolean
                    disableEviction:
                      default: false
                      description: Delete it instead of evicting it, which ignores its PodDisruptionBudget.
                      type: boolean
                    force:
                      default: false
                      description: Remove it though no controller will replace it.
                      type: boolean
                    pod:
                      description: The pod as namespace/name, for whoever reads this.
                      maxLength: 317
                      type: string
                    uid:
                      description: The pod's UID, which alone selects it.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - uid
                  type: object
                maxItems: 512
                type: array
              reason:
                description: Why, for whoever finds the node cordoned.
                maxLength: 1024
                type: string
            required:
            - nodeName
            type: object
          status:
            description: Written by the controller. It is all that a new leader needs to carry on.
            properties:
              aheadOfQueue:
                description: >-
                  Its deadline has started it out of turn. Until its turn, a pod leaves only when
                  its time is up.
                type: boolean
              blockers:
                description: What keeps pods from leaving.
                items:
                  properties:
                    clearedBy:
                      description: The field of the spec that would let it.
                      type: string
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    reason:
                      description: Why it cannot leave.
                      type: string
                  required:
                  - pod
                  - reason
                  type: object
                maxItems: 512
                type: array
              conditions:
                description: Drained, whose reason and message say what the drain is doing or waiting for.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 1
                type: array
              holdsCordon:
                default: false
                description: Whether this object keeps the node cordoned.
                type: boolean
              nodeUid:
                description: The node's UID. A later node of the same name is left alone.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                default: Pending
                description: "No phase is final: a pod that arrives late makes a Succeeded drain run again."
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
              pods:
                description: The pods that are to leave, or have left.
                items:
                  description: One pod on its way off the node.
                  properties:
                    message:
                      description: What a Waiting or Blocked pod waits for.
                      type: string
                    name:
                      description: The pod's name.
                      type: string
                    namespace:
                      description: The pod's namespace.
                      type: string
                    state:
                      description: Unconfirmed is a terminating pod that the drain has stopped waiting for.
                      enum:
                      - Waiting
                      - Blocked
                      - Terminating
                      - Gone
                      - Unconfirmed
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                  required:
                  - name
                  - namespace
                  - state
                  - uid
                  type: object
                maxItems: 512
                type: array
              progress:
                default:
                  gone: 0
                  total: 0
                description: How many pods are to leave, and how many have.
                properties:
                  gone:
                    description: The pods that have left.
                    format: int32
                    minimum: 0.0
                    type: integer
                  total:
                    description: The pods that are to leave, or have left.
                    format: int32
                    minimum: 0.0
                    type: integer
                required:
                - gone
                - total
                type: object
              startedAt:
                description: When the drain left the queue, or last began anew.
                format: date-time
                type: string
              surges:
                description: >-
                  The Deployments to scale back from two replicas to one. Each is recorded before
                  it is scaled.
                items:
                  properties:
                    generation:
                      description: Its generation before it was scaled.
                      format: int64
                      type: integer
                    name:
                      description: The Deployment's name.
                      type: string
                    namespace:
                      description: The Deployment's namespace.
                      type: string
                    podUid:
                      description: The pod that the second replica takes over from.
                      type: string
                    uid:
                      description: The Deployment's UID.
                      type: string
                  required:
                  - generation
                  - name
                  - namespace
                  - podUid
                  - uid
                  type: object
                maxItems: 512
                type: array
              turns:
                description: The replicas whose turn it is. Each is recorded before it is evicted.
                items:
                  properties:
                    podUid:
                      description: The pod that is leaving.
                      type: string
                    readyPods:
                      description: The next replica leaves once this many are Ready again.
                      format: int32
                      minimum: 0.0
                      type: integer
                    until:
                      description: Or at this time, which is set once the pod is terminating.
                      format: date-time
                      type: string
                    workload:
                      description: Such as `Deployment shop/web`.
                      type: string
                  required:
                  - podUid
                  - readyPods
                  - workload
                  type: object
                maxItems: 512
                type: array
              warnings:
                description: What was left behind, lost or overridden.
                items:
                  type: string
                maxItems: 512
                type: array
            type: object
        required:
        - spec
        title: NodeMaintenance
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    served: true
    storage: true
    subresources:
      status: {}
---
# Written by `bailiff crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podincidents.bailiff.dev
spec:
  group: bailiff.dev
  names:
    categories:
    - bailiff
    kind: PodIncident
    plural: podincidents
    singular: podincident
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.pod.name
      name: Pod
      type: string
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.time
      name: Age
      type: date
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A copy of an EvictionRecord in the pod's namespace. It tells nothing of other
          namespaces' pods.
        properties:
          spec:
            description: One thing that happened to one pod of this namespace. Immutable.
            properties:
              action:
                description: |-
                  WouldEvict, Suggested and Evicted are bailiff's. KubeletEvicted is an eviction for node
                  pressure, and OOMKilled a kill by the kernel; oomKill says whose memory had run out.
                  Denied, Expired, Withdrawn and Failed are the ends of a suggestion that evicted no pod.
                enum:
                - WouldEvict
                - Suggested
                - Evicted
                - KubeletEvicted
                - OOMKilled
                - Denied
                - Expired
                - Withdrawn
                - Failed
                type: string
              disruptionBudget:
                description: |-
                  What the pod's PodDisruptionBudget would have said to an eviction when the agent named the
                  pod. Only the method Evict asks it. Absent if that is not known.
                enum:
                - NoBudget
                - Allows
                - Blocks
                type: string
              dueAt:
                description: "For containerLimits: when the container was expected to reach its limit."
                format: date-time
                type: string
              evidence:
                description: "The figures behind the reason, in the signal's unit: bytes, inodes or tasks."
                properties:
                  observed:
                    default: 0
                    description: What the node had left.
                    format: int64
                    type: integer
                  request:
                    default: 0
                    description: What the pod had requested.
                    format: int64
                    type: integer
                  threshold:
                    default: 0
                    description: The threshold that was crossed.
                    format: int64
                    type: integer
                  usage:
                    default: 0
                    description: What the pod held.
                    format: int64
                    type: integer
                type: object
              level:
                description: The level that fired.
                enum:
                - Soft
                - Hard
                type: string
              method:
                description: How the pod was removed, or would have been.
                enum:
                - Evict
                - Delete
                - Kill
                - Restart
                - Terminate
                type: string
              nodeName:
                description: The node that the pod was on.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              oomKill:
                description: "For OOMKilled: what is known of the kill."
                properties:
                  container:
                    description: The container that the process was in.
                    maxLength: 253
                    type: string
                  count:
                    description: |-
                      How many kills the agent has seen in this pod. After the fifth, only the 8th, the 16th and
                      so on have a record.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  limit:
                    description: Whose memory had run out.
                    enum:
                    - Container
                    - Pod
                    - AllPods
                    - Node
                    type: string
                  memory:
                    description: In bytes, what that memory was made of. For Node, what the process held.
                    properties:
                      anonymous:
                        default: 0
                        description: Heaps and stacks.
                        format: int64
                        type: integer
                      kernel:
                        default: 0
                        description: What the kernel held for it, such as page tables and socket buffers.
                        format: int64
                        type: integer
                      pageCache:
                        default: 0
                        description: Other files.
                        format: int64
                        type: integer
                      shared:
                        default: 0
                        description: Shared memory, and files in a tmpfs.
                        format: int64
                        type: integer
                    type: object
                  process:
                    description: >-
                      The process's name, without its arguments. Absent if the kernel's log could not
                      be read.
                    maxLength: 253
                    type: string
                required:
                - count
                - limit
                type: object
              picture:
                description: The node before it happened. Absent if the agent had no history of the pod.
                properties:
                  candidates:
                    description: The pods that would have gone next, the first first.
                    items:
                      properties:
                        limit:
                          description: "Where the record is about a memory limit: that limit. The curve is then of what counts against it."
                          format: int64
                          type: integer
                        name:
                          description: The pod's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: The pod's namespace.
                          maxLength: 63
                          type: string
                        priority:
                          description: The pod's priority.
                          format: int32
                          type: integer
                        request:
                          description: What the pod had requested.
                          format: int64
                          type: integer
                        usage:
                          description: "What it held: the most of each step."
                          items:
                            format: int64
                            type: integer
                          maxItems: 40
                          type: array
                      required:
                      - name
                      - namespace
                      - priority
                      - request
                      - usage
                      type: object
                    maxItems: 3
                    type: array
                  capacity:
                    description: All that the node has.
                    format: int64
                    type: integer
                  moreProtected:
                    default: 0
                    description: How many more were protected than are listed.
                    format: int32
                    type: integer
                  outsidePods:
                    description: What was in use outside the pods.
                    items:
                      format: int64
                      type: integer
                    maxItems: 40
                    type: array
                  policy:
                    description: The policy in force.
                    properties:
                      levels:
                        description: The signal's levels on this node.
                        items:
                          properties:
                            level:
                              description: Soft or Hard.
                              enum:
                              - Soft
                              - Hard
                              type: string
                            method:
                              description: How it removes a pod.
                              enum:
                              - Evict
                              - Delete
                              - Kill
                              - Restart
                              type: string
                            mode:
                              description: DryRun also under a pause, and just after a change of policy.
                              enum:
                              - DryRun
                              - Suggest
                              - Enforce
                              type: string
                            threshold:
                              description: The level fires below this.
                              format: int64
                              type: integer
                          required:
                          - level
                          - method
                          - mode
                          - threshold
                          type: object
                        maxItems: 2
                        type: array
                      mode:
                        description: The policy's own mode.
                        enum:
                        - DryRun
                        - Suggest
                        - Enforce
                        type: string
                      name:
                        description: The EvictionPolicy. Absent under the built-in defaults.
                        maxLength: 253
                        type: string
                      pausedBy:
                        description: The first EvictionPauses that applied.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 3
                        type: array
                      source:
                        description: "For a plugin or containerLimits: its settings, in words."
                        maxLength: 160
                        type: string
                    required:
                    - mode
                    type: object
                  protected:
                    description: The pods that could not be evicted, or only as a last resort, the largest first.
                    items:
                      properties:
                        name:
                          description: The pod's name.
                          maxLength: 253
                          type: string
                        namespace:
                          description: The pod's namespace.
                          maxLength: 63
                          type: string
                        usage:
                          description: What it held.
                          format: int64
                          type: integer
                        why:
                          description: Why it could not be evicted.
                          maxLength: 160
                          type: string
                      required:
                      - name
                      - namespace
                      - usage
                      - why
                      type: object
                    maxItems: 8
                    type: array
                  room:
                    description: "What the node had left: the least of each step."
                    items:
                      format: int64
                      type: integer
                    maxItems: 40
                    type: array
                  signal:
                    description: "The signal that the amounts are of: bytes, inodes or tasks."
                    maxLength: 63
                    type: string
                  stepMillis:
                    description: The time between two points of a curve.
                    format: int64
                    type: integer
                  time:
                    description: When the pod was chosen, or the kill was noticed.
                    format: date-time
                    type: string
                  victim:
                    description: The record's pod.
                    properties:
                      limit:
                        description: "Where the record is about a memory limit: that limit. The curve is then of what counts against it."
                        format: int64
                        type: integer
                      name:
                        description: The pod's name.
                        maxLength: 253
                        type: string
                      namespace:
                        description: The pod's namespace.
                        maxLength: 63
                        type: string
                      priority:
                        description: The pod's priority.
                        format: int32
                        type: integer
                      request:
                        description: What the pod had requested.
                        format: int64
                        type: integer
                      usage:
                        description: "What it held: the most of each step."
                        items:
                          format: int64
                          type: integer
                        maxItems: 40
                        type: array
                    required:
                    - name
                    - namespace
                    - priority
                    - request
                    - usage
                    type: object
                required:
                - capacity
                - policy
                - room
                - signal
                - stepMillis
                - time
                - victim
                type: object
                x-kubernetes-map-type: atomic
              pod:
                description: The pod.
                properties:
                  name:
                    description: The pod's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: The pod's namespace.
                    maxLength: 63
                    type: string
                  uid:
                    description: The pod's UID.
                    maxLength: 64
                    type: string
                  workload:
                    description: Such as `Deployment/web`. Absent if nothing controls the pod.
                    maxLength: 1024
                    type: string
                required:
                - name
                - namespace
                - uid
                type: object
              reason:
                default: ""
                description: What was measured, and why this pod.
                maxLength: 1024
                type: string
              resource:
                description: What the node ran short of. Absent for a plugin, and for a pod's own limit.
                enum:
                - memory
                - pid
                - disk
                type: string
              source:
                description: The signal or plugin that asked; or `kubelet`, or `kernel`.
                maxLength: 253
                type: string
              suggestion:
                description: The EvictionSuggestion that this is about, and how it was decided.
                properties:
                  decidedAt:
                    description: When it was decided.
                    format: date-time
                    type: string
                  decidedBy:
                    description: The user who decided.
                    maxLength: 1024
                    type: string
                  decision:
                    description: Absent if nobody had decided.
                    enum:
                    - Approved
                    - Denied
                    type: string
                  decisionReason:
                    description: Why it was decided so.
                    maxLength: 1024
                    type: string
                  message:
                    description: How it ended, in the controller's words.
                    maxLength: 1024
                    type: string
                  name:
                    description: Its name, in the pod's namespace.
                    maxLength: 253
                    type: string
                  rule:
                    description: The ApprovalPolicy rule, if the decision was automatic.
                    maxLength: 253
                    type: string
                  uid:
                    description: Its UID, which all of its records share.
                    maxLength: 64
                    type: string
                required:
                - name
                - uid
                type: object
              time:
                description: >-
                  When it happened, by the clock of the node or, for an approved suggestion, the
                  controller.
                format: date-time
                type: string
            required:
            - action
            - nodeName
            - pod
            - source
            - time
            type: object
            x-kubernetes-validations:
            - message: a record is immutable
              rule: self == oldSelf
          status:
            description: What became known only later. Each field is set once.
            properties:
              after:
                description: The node afterwards. Absent if the agent did not live to see it.
                properties:
                  room:
                    description: >-
                      What the node had left, in equal steps from the picture's time. The last point
                      is at `time`.
                    items:
                      format: int64
                      type: integer
                    maxItems: 40
                    type: array
                  time:
                    description: When it was read.
                    format: date-time
                    type: string
                  usage:
                    description: What the pod held then. Absent if it had left the node.
                    format: int64
                    type: integer
                required:
                - room
                - time
                type: object
                x-kubernetes-map-type: atomic
              outcome:
                description: "For Suggested: how the suggestion ended. A record of its own has the details."
                enum:
                - Pending
                - Approved
                - Evicting
                - Evicted
                - Denied
                - Withdrawn
                - Expired
                - Failed
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .after
              message: is set once
              rule: "!has(oldSelf.after) || (has(self.after) && self.after == oldSelf.after)"
            - fieldPath: .outcome
              message: is set once
              rule: "!has(oldSelf.outcome) || (has(self.outcome) && self.outcome == oldSelf.outcome)"
        required:
        - spec
        title: PodIncident
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    - jsonPath: .spec.pod.name
    served: true
    storage: true
    subresources:
      status: {}
---
# GKE admits a pod of a critical priority class only where a quota names that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: bailiff-priority
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical","system-node-critical"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bailiff-controller
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
      app.kubernetes.io/part-of: bailiff
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bailiff-agent
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bailiff-controller
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # DisruptionTarget on a killed pod, and an eviction notice.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # containerLimits.resize
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  # Only while containerLimits has a namespaceSelector.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The patch counts a repeat.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The node's pressure conditions.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # The node's labels choose its policy; the patch sets taints.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # To find the Deployment that gets a victim's Event.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [bailiff.dev]
    resources: [evictionpolicies, evictionpauses]
    verbs: [list, watch]
  # Not their status, which holds the decision.
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions]
    verbs: [list, watch, create, patch]
  # Each EvictionRecord's copy in its pod's namespace.
  - apiGroups: [bailiff.dev]
    resources: [podincidents]
    verbs: [create, delete]
  - apiGroups: [bailiff.dev]
    resources: [podincidents/status]
    verbs: [patch]
  # For a cloud's termination notice.
  - apiGroups: [bailiff.dev]
    resources: [nodemaintenances]
    verbs: [list, watch, create, patch, delete]
  # For EvictionRecords, and for what plugins are told.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
---
# Bound to nobody. Bind it to whoever may decide suggestions, in one namespace or in all.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-approver
  labels:
    app.kubernetes.io/component: approver
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
rules:
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions]
    verbs: [get, list, watch]
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions/status]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-controller
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [list, watch]
  # To find the Deployment that gets a victim's Event.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [bailiff.dev]
    resources: [evictionpolicies, approvalpolicies]
    verbs: [list, watch]
  - apiGroups: [bailiff.dev]
    resources: [evictionpolicies/status]
    verbs: [patch]
  - apiGroups: [bailiff.dev]
    resources: [evictionpauses]
    verbs: [list, watch, create]
  # Admission asks for `execute` before it lets anyone write more of the status than a decision.
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions]
    verbs: [list, watch, delete, execute]
  - apiGroups: [bailiff.dev]
    resources: [evictionsuggestions/status]
    verbs: [patch]
  # Each EvictionRecord's copy in its pod's namespace.
  - apiGroups: [bailiff.dev]
    resources: [podincidents]
    verbs: [create, list, delete]
  - apiGroups: [bailiff.dev]
    resources: [podincidents/status]
    verbs: [patch]
  # To mark a pod DisruptionTarget before it is deleted, as an eviction does, and to tell a surged
  # Deployment which pod to remove.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # The rest is for drains.
  - apiGroups: [bailiff.dev]
    resources: [nodemaintenances]
    verbs: [list, watch, patch, delete]
  - apiGroups: [bailiff.dev]
    resources: [nodemaintenances/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    verbs: [patch]
  # The kubelets' heartbeats tell a dead node from one that only looks dead after an outage.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
---
# Part of the built-in roles view, edit and admin. Neither kind tells of another namespace's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bailiff-view
  labels:
    app.kubernetes.io/component: view
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [bailiff.dev]
    resources: [podincidents, evictionsuggestions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-agent
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-agent}
subjects:
  - kind: ServiceAccount
    name: bailiff-agent
    namespace: bailiff-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bailiff-controller
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bailiff-controller}
subjects:
  - kind: ServiceAccount
    name: bailiff-controller
    namespace: bailiff-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-controller
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bailiff-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bailiff-records
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: records
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
rules:
  - apiGroups: [bailiff.dev]
    resources: [evictionrecords]
    verbs: [create, get, list, delete]
  # What becomes known later: the room afterwards, and a suggestion's outcome.
  - apiGroups: [bailiff.dev]
    resources: [evictionrecords/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-controller
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-controller}
subjects:
  - kind: ServiceAccount
    name: bailiff-controller
    namespace: bailiff-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bailiff-records
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: records
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bailiff-records}
subjects:
  - kind: ServiceAccount
    name: bailiff-agent
    namespace: bailiff-system
  - kind: ServiceAccount
    name: bailiff-controller
    namespace: bailiff-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bailiff-agent
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
      app.kubernetes.io/part-of: bailiff
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: bailiff
        app.kubernetes.io/part-of: bailiff
      annotations:
        # The controller writes no policy's status while an agent runs that lacks this.
        bailiff.dev/reads-policy-status: "true"
    spec:
      serviceAccountName: bailiff-agent
      # Mounted below, in the agent alone: a sidecar must not have its rights.
      automountServiceAccountToken: false
      priorityClassName: "system-node-critical"
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
      hostPID: true
      hostNetwork: false
      enableServiceLinks: false
      imagePullSecrets: []
      securityContext:
        seccompProfile:
          type: RuntimeDefault
        supplementalGroups:
        - 65532
      containers:
        - name: agent
          image: "bailiff:0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/bailiff, agent]
          args:
            - --listen=0.0.0.0:9743
            - --log-format=text
            - --state-dir=/state
            - --cgroup-root=/host/cgroup
            - --proc-root=/proc
            - "--nodefs-path=/var/lib/kubelet"
            - "--imagefs-path=/var/lib/containerd"
            - "--pod-logs-path=/var/log/pods"
            - --plugin-dir=/plugins
            - --plugin-interval=5s
            - --plugin-auth=none
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: RUST_LOG
              value: "warn,bailiff=info,kube=off"
          ports:
            - {name: http, containerPort: 9743}
          # Only so that the pod is ready at once, and the other probes can be rare.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 86400
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            appArmorProfile:
              type: Unconfined
            capabilities:
              add:
              - DAC_READ_SEARCH
              - IPC_LOCK
              - KILL
              - SYS_PTRACE
              - SYSLOG
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsUser: 0
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - {name: api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            # Without propagation, this pod would keep other pods' volumes mounted after they end.
            - name: disk-0
              mountPath: "/var/lib/containerd"
              readOnly: true
              mountPropagation: HostToContainer
            - name: disk-1
              mountPath: "/var/lib/kubelet"
              readOnly: true
              mountPropagation: HostToContainer
            - name: disk-2
              mountPath: "/var/log/pods"
              readOnly: true
              mountPropagation: HostToContainer
            - {name: plugins, mountPath: /plugins/host, readOnly: true}
      volumes:
        - name: api-access
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
        # The kill journal and the checkpoint. In memory, so that a full disk cannot stop a write.
        - name: state
          hostPath: {path: "/run/bailiff/bailiff-system", type: DirectoryOrCreate}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: disk-0
          hostPath: {path: "/var/lib/containerd", type: Directory}
        - name: disk-1
          hostPath: {path: "/var/lib/kubelet", type: Directory}
        - name: disk-2
          hostPath: {path: "/var/log/pods", type: Directory}
        - name: plugins
          hostPath: {path: "/var/lib/bailiff/plugins", type: DirectoryOrCreate}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bailiff-controller
  namespace: bailiff-system
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: bailiff
      app.kubernetes.io/part-of: bailiff
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: bailiff
        app.kubernetes.io/part-of: bailiff
    spec:
      serviceAccountName: bailiff-controller
      nodeSelector:
        kubernetes.io/os: linux
      # It is what relieves the pressure, so it must be able to start under it.
      tolerations:
        - {key: bailiff.dev/memory-pressure, operator: Exists}
        - {key: bailiff.dev/disk-pressure, operator: Exists}
        - {key: bailiff.dev/pid-pressure, operator: Exists}
        - {key: status-taint.cluster-autoscaler.kubernetes.io/bailiff-memory-pressure, operator: Exists}
        - {key: status-taint.cluster-autoscaler.kubernetes.io/bailiff-disk-pressure, operator: Exists}
        - {key: status-taint.cluster-autoscaler.kubernetes.io/bailiff-pid-pressure, operator: Exists}
      enableServiceLinks: false
      imagePullSecrets: []
      securityContext:
        runAsGroup: 65534
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: "system-cluster-critical"
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: controller
                  app.kubernetes.io/name: bailiff
                  app.kubernetes.io/part-of: bailiff
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
        - name: controller
          image: "bailiff:0.2.0"
          imagePullPolicy: IfNotPresent
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          command: [/bailiff, controller]
          args:
            - --listen=0.0.0.0:9744
            - --log-format=text
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: RUST_LOG
              value: "warn,bailiff=info,kube=off"
          ports:
            - {name: http, containerPort: 9744}
          # Only so that the pod is ready at once, and the other probes can be rare.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 86400
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-interruptions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [nodemaintenances]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
  variables:
    - name: sides
      expression: "[dyn(object), dyn(oldObject)].filter(side, side != null)"
    - name: annotations
      expression: >-
        [dyn(object), dyn(oldObject)].map(side, side == null ? dyn({}) : side.metadata.?annotations.orValue({}))
  validations:
    - expression: >-
        variables.sides.all(side, side.metadata.name == 'interruption-' + side.spec.nodeName
          && side.spec.nodeName in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]))
      message: an agent may touch only the NodeMaintenance interruption-<node>, for its own node
      reason: Forbidden
    # The label makes the controller ask the node's policy. Without it, a drain is an order.
    - expression: >-
        variables.sides.all(side, side.metadata.?labels[?'bailiff.dev/interruption'].orValue('') == 'true')
      message: an agent's NodeMaintenance needs the label bailiff.dev/interruption=true
      reason: Forbidden
    - expression: >-
        object == null || variables.sides.all(side, side.spec.all(field, field in ['nodeName', 'reason', 'deadline']))
      message: an agent may set only nodeName, reason and deadline
      reason: Forbidden
    - expression: >-
        object == null || ['labels', 'finalizers', 'ownerReferences'].all(field,
          oldObject != null ? dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]
          : !(field in dyn(object.metadata)) || size(dyn(object.metadata)[field]) == (field == 'labels' ? 1 : 0))
      message: an agent may set no other metadata
      reason: Forbidden
    - expression: >-
        object == null || variables.annotations.all(side, side.all(key,
          key == 'bailiff.dev/notice' || variables.annotations[0][?key] == variables.annotations[1][?key]))
      message: an agent may set the annotation bailiff.dev/notice, and no other metadata
      reason: Forbidden
    - expression: >-
        size(variables.sides) < 2 || !has(variables.sides[1].spec.deadline)
        || (has(variables.sides[0].spec.deadline)
            && timestamp(variables.sides[0].spec.deadline) <= timestamp(variables.sides[1].spec.deadline))
      message: an agent may move a deadline only earlier
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-suggestions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [evictionsuggestions]
        operations: [CREATE, UPDATE]
  variables:
    - name: isAgent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
    - name: pod
      expression: authorizer.group('').resource('pods').namespace(request.namespace).name(object.spec.pod.name)
  validations:
    - expression: >-
        !variables.isAgent || object.spec.nodeName in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may suggest only for its own node
      reason: Forbidden
    # A rule may approve a suggestion unseen, so filing one must take the rights that it would use.
    - expression: >-
        variables.isAgent || (oldObject != null && object.spec == oldObject.spec)
        || (object.spec.method == 'Delete'
            ? variables.pod.check('delete') : variables.pod.subresource('eviction').check('create')).allowed()
      message: only an agent, or someone who may remove the pod in that way, may suggest it
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-decisions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [evictionsuggestions/status]
        operations: [UPDATE]
  variables:
    - name: is
      expression: dyn(object).?status.orValue({})
    - name: was
      expression: dyn(oldObject).?status.orValue({})
    - name: open
      expression: >-
        'decision' in variables.was ? [] : ['decision', 'decidedBy', 'decisionReason']
  validations:
    - expression: >-
        !(request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent')
      message: an agent may not write a suggestion's status
      reason: Forbidden
    - expression: >-
        !('decidedBy' in variables.is) || 'decidedBy' in variables.was
        || variables.is.decidedBy == request.userInfo.username
      messageExpression: >-
        'decidedBy must be the caller, ' + request.userInfo.username
      reason: Forbidden
    - expression: >-
        (variables.was.all(field, field in variables.is)
         && variables.is.all(field, field in variables.open
                                    || (field in variables.was && variables.is[field] == variables.was[field])))
        || authorizer.group('bailiff.dev').resource('evictionsuggestions').namespace(request.namespace)
                     .check('execute').allowed()
      message: an approver may set only decision, decidedBy and decisionReason, and only once
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-pods
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status, pods/resize], operations: [UPDATE]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may touch only the pods on its own node
      reason: Forbidden
    # A status patch can change labels too, and so put the pod behind another Service.
    - expression: >-
        object == null || ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field])
      message: an agent may not change a pod's metadata
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-records
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [evictionrecords, evictionrecords/status, podincidents, podincidents/status]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
  validations:
    - expression: >-
        (oldObject == null ? object : oldObject).spec.nodeName in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may keep records only for its own node
      reason: Forbidden
    - expression: >-
        request.operation != 'CREATE' || request.resource.resource != 'podincidents'
        || object.spec.pod.namespace == request.namespace
      message: a PodIncident belongs in the namespace of its pod
      reason: Forbidden
    - expression: >-
        request.operation != 'CREATE'
        || (!(object.spec.action in ['Denied', 'Expired', 'Withdrawn', 'Failed'])
            && (!has(object.spec.suggestion) || object.spec.action == 'Suggested')
            && dyn(object.spec).?suggestion.orValue({}).all(field, field in ['name', 'uid']))
      message: only the controller may record how a suggestion ended
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || dyn(object).?status.?outcome == dyn(oldObject).?status.?outcome
      message: only the controller may record how a suggestion ended
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-events
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [UPDATE]}
    matchPolicy: Exact
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
  validations:
    - expression: >-
        oldObject.?source.?component.orValue('') == 'bailiff-agent'
        && oldObject.?source.?host.orValue('') in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may change only its own Events
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-node
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
  variables:
    - name: taints
      expression: >-
        '^(bailiff[.]dev/|status-taint[.]cluster-autoscaler[.]kubernetes[.]io/bailiff-)((memory|disk|pid)-pressure|plugin-.+)$'
    - name: conditions
      expression: >-
        ['BailiffMemoryPressure', 'BailiffDiskPressure', 'BailiffPIDPressure', 'BailiffPluginPressure',
         'BailiffContainerLimitPressure', 'throttle.bailiff.dev/Unavailable']
    - name: free
      expression: >-
        {'metadata': 'managedFields', 'spec': 'taints', 'status': 'conditions'}
  validations:
    - expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may touch only its own node
      reason: Forbidden
    - expression: >-
        variables.free.all(part, [dyn(object)[part], dyn(oldObject)[part]].all(side, side.all(field,
          field == variables.free[part] || dyn(object)[part][?field] == dyn(oldObject)[part][?field])))
      message: an agent may change only taints and conditions
      reason: Forbidden
    - expression: >-
        object.spec.?taints.orValue([]).filter(taint, !taint.key.matches(variables.taints))
        == oldObject.spec.?taints.orValue([]).filter(taint, !taint.key.matches(variables.taints))
      message: an agent may change only bailiff's pressure taints
      reason: Forbidden
    # A patch may reorder the list.
    - expression: >-
        [[object, oldObject], [oldObject, object]].all(pair, pair[0].status.?conditions.orValue([]).all(condition,
          condition.type in variables.conditions || condition in pair[1].status.?conditions.orValue([])))
      message: an agent may change only bailiff's pressure conditions
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-eviction-label
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent'
  validations:
    - expression: object.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'bailiff-agent'
      message: an agent's Eviction needs the label app.kubernetes.io/managed-by=bailiff-agent
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bailiff-agent-evictions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: bailiff-agent}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
    - name: agent-and-its-victim
      expression: request.userInfo.username == 'system:serviceaccount:bailiff-system:bailiff-agent' && params.metadata.name == request.name
  validations:
    - expression: params.spec.?nodeName.orValue('') in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: an agent may evict only the pods on its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-interruptions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-interruptions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-suggestions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-suggestions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-decisions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-decisions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-pods
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-pods
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-records
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-records
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-events
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-events
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-node
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-eviction-label
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-eviction-label
  validationActions: [Deny]
---
# An Eviction does not name a node, so the policy runs once for each pod of the namespace. The label
# spares everyone else's evictions that cost.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bailiff-agent-evictions
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/name: bailiff
    app.kubernetes.io/part-of: bailiff
spec:
  policyName: bailiff-agent-evictions
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
