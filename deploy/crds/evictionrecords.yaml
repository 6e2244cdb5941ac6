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
