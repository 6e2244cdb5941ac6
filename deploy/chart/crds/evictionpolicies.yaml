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
