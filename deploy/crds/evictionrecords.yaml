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
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Outlasts the Events and the node, for `bailiff report`. It is kept in bailiff's
          namespace.
        properties:
          spec:
            description: One thing that happened to one pod. Immutable.
            properties:
              action:
                description: |-
                  WouldEvict, Suggested and Evicted are bailiff's. KubeletEvicted is an eviction for node
                  pressure, and OOMKilled a kill by the kernel; oomKill says whose memory had run out.
                enum:
                - WouldEvict
                - Suggested
                - Evicted
                - KubeletEvicted
                - OOMKilled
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
        required:
        - spec
        title: EvictionRecord
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    served: true
    storage: true
