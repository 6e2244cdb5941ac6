{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-interruptions") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [nodemaintenances]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:bailiff-agent'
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
