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
