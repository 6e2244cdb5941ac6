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
