{{- $isAgent := printf "request.userInfo.username == 'system:serviceaccount:%s:bailiff-agent'" .Release.Namespace }}
{{- /* The API server puts the node into the token of a pod. Any other token is on no node. */}}
{{- $ownNode := "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])" -}}
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-suggestions") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [evictionsuggestions]
        operations: [CREATE, UPDATE]
  variables:
    - name: isAgent
      expression: {{ $isAgent }}
    - name: pod
      expression: authorizer.group('').resource('pods').namespace(request.namespace).name(object.spec.pod.name)
  validations:
    - expression: >-
        !variables.isAgent || object.spec.nodeName in {{ $ownNode }}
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
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-decisions") }}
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
        !({{ $isAgent }})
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
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-pods") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status, pods/resize], operations: [UPDATE]}
  matchConditions:
    - name: agent
      expression: {{ $isAgent }}
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') in {{ $ownNode }}
      message: an agent may touch only the pods on its own node
      reason: Forbidden
    # A status patch can change labels too, and so put the pod behind another Service.
    {{- $annotates := (.Values.agent.evictionNotices | default dict).annotation }}
    - expression: >-
        object == null || ['labels', {{ if not $annotates }}'annotations', {{ end }}'finalizers', 'ownerReferences'].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field])
      message: an agent may not change a pod's metadata
      reason: Forbidden
    {{- if $annotates }}
    - expression: >-
        object == null || [object, oldObject].all(side, side.metadata.?annotations.orValue({}).all(key,
          key == 'bailiff.dev/eviction-notice'
          || object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
      message: an agent may not change a pod's metadata, apart from the annotation bailiff.dev/eviction-notice
      reason: Forbidden
    {{- end }}
---
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-records") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [bailiff.dev]
        apiVersions: ["*"]
        resources: [evictionrecords, evictionrecords/status, podincidents, podincidents/status]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: agent
      expression: {{ $isAgent }}
  validations:
    - expression: >-
        (oldObject == null ? object : oldObject).spec.nodeName in {{ $ownNode }}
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
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-events") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [UPDATE]}
    matchPolicy: Exact
  matchConditions:
    - name: agent
      expression: {{ $isAgent }}
  validations:
    - expression: >-
        oldObject.?source.?component.orValue('') == 'bailiff-agent'
        && oldObject.?source.?host.orValue('') in {{ $ownNode }}
      message: an agent may change only its own Events
      reason: Forbidden
---
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-node") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  matchConditions:
    - name: agent
      expression: {{ $isAgent }}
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
    - expression: object.metadata.name in {{ $ownNode }}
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
    {{- if .Values.agent.suggestOnly }}
    - expression: >-
        object.spec.?taints.orValue([]).all(taint,
          taint.effect != 'NoExecute' || taint in oldObject.spec.?taints.orValue([]))
      message: a NoExecute taint evicts, and this agent may only suggest
      reason: Forbidden
    {{- end }}
{{- if and .Values.agent.confineEvictions (not .Values.agent.suggestOnly) }}
---
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-eviction-label") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
    - name: agent
      expression: {{ $isAgent }}
  validations:
    - expression: object.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'bailiff-agent'
      message: an agent's Eviction needs the label app.kubernetes.io/managed-by=bailiff-agent
      reason: Forbidden
---
# An Eviction does not name a node, so the policy runs once for each pod of the namespace. The label
# spares everyone else's evictions that cost.
{{ include "bailiff.admission" (dict "root" $ "name" "bailiff-agent-evictions" "paramRef" "{selector: {}, parameterNotFoundAction: Allow}") }}
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: bailiff-agent}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
    - name: agent-and-its-victim
      expression: {{ $isAgent }} && params.metadata.name == request.name
  validations:
    - expression: params.spec.?nodeName.orValue('') in {{ $ownNode }}
      message: an agent may evict only the pods on its own node
      reason: Forbidden
{{- end }}
