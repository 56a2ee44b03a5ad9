# Generated from libs/gatewright/model/api/crds.py by `python -m tools.generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: installations.gatewright.dev
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gatewright.dev
  scope: Cluster
  names:
    kind: Installation
    plural: installations
    singular: installation
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Mode
      type: string
      jsonPath: .status.mode
    - name: Version
      type: string
      jsonPath: .status.version
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Fleet
      type: string
      jsonPath: .spec.inherited.fleet
      priority: 1
    schema:
      openAPIV3Schema:
        description: Gatewright's settings and status for one cluster. Its name is the cluster's name.
        type: object
        properties:
          spec:
            properties:
              mode:
                enum:
                - Helm
                - OLM
                type: string
                description: How istiod is installed.
              version:
                maxLength: 64
                type: string
                description: Exact (v1.30.3) or an alias (v1.30-latest). Without it, what runs stays.
                x-kubernetes-validations:
                - rule: self.matches(r'^v?[0-9]+\.[0-9]+(-latest|\.[0-9]+(-[0-9A-Za-z.-]+)?)$')
                  message: must be an exact version such as v1.30.3, or an alias such as v1.30-latest
              allowVersionJump:
                type: boolean
                description: Allow a change of more than one minor version.
              names:
                properties:
                  controllerName:
                    pattern: ^[a-z0-9][-a-z0-9.]*/[A-Za-z0-9][-A-Za-z0-9_./]*$
                    type: string
                    description: Classes with this controllerName are served.
                  defaultClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The class that istiod treats as its default.
                  operandNamespace:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: Where istiod runs.
                  revision:
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                    type: string
                    description: The Istio revision. Empty is for an adopted istiod that has none.
                  release:
                    maxLength: 53
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                    description: The Helm release.
                  trustBundle:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: The ConfigMap with istiod's root CA.
                type: object
                description: Names for this cluster, in place of the profile's. They cannot change under a running istiod.
              adopted:
                type: boolean
                description: istiod is a Helm release that existed before, and may serve a mesh. It runs on spec.values alone
                  and is never uninstalled. `gatewright adopt` sets this.
              gatewayAPI:
                properties:
                  crds:
                    enum:
                    - Managed
                    - Unmanaged
                    type: string
                    description: Managed installs the Gateway API's CRDs when they are missing, and upgrades those that Gatewright
                      installed. The default comes from the profile.
                type: object
                description: The Gateway API itself.
              nodePlacement:
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have.
                    type: object
                  tolerations:
                    description: The taints that the pods tolerate.
                    items:
                      properties:
                        key:
                          type: string
                          description: The taint's key. Empty matches every key.
                        operator:
                          enum:
                          - Exists
                          - Equal
                          type: string
                          description: Equal, the default, compares the value.
                        value:
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ''
                          type: string
                          description: The taint's effect. Empty matches every effect.
                        tolerationSeconds:
                          type: integer
                          description: How long a pod stays once a NoExecute taint is set.
                      type: object
                    type: array
                  affinity:
                    properties:
                      nodeAffinity:
                        type: object
                        description: The nodes to run on, as in a pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                      podAffinity:
                        type: object
                        description: The pods to run near, as in a pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                      podAntiAffinity:
                        type: object
                        description: The pods to avoid, as in a pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Scheduling rules, as in a pod's spec.
                type: object
                description: Where istiod runs.
              gatewayPlacement:
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have.
                    type: object
                  tolerations:
                    description: The taints that the pods tolerate.
                    items:
                      properties:
                        key:
                          type: string
                          description: The taint's key. Empty matches every key.
                        operator:
                          enum:
                          - Exists
                          - Equal
                          type: string
                          description: Equal, the default, compares the value.
                        value:
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ''
                          type: string
                          description: The taint's effect. Empty matches every effect.
                        tolerationSeconds:
                          type: integer
                          description: How long a pod stays once a NoExecute taint is set.
                      type: object
                    type: array
                  affinity:
                    properties:
                      nodeAffinity:
                        type: object
                        description: The nodes to run on, as in a pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                      podAffinity:
                        type: object
                        description: The pods to run near, as in a pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                      podAntiAffinity:
                        type: object
                        description: The pods to avoid, as in a pod's spec.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    description: Scheduling rules, as in a pod's spec.
                type: object
                description: Where gateway proxies run.
              imagePullSecrets:
                description: Copied from the secrets namespace, and kept in step.
                items:
                  properties:
                    name:
                      description: A Secret in Gatewright's secrets namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
              replicas:
                description: 'istiod''s minimum: a number, or Auto to follow the control plane''s size.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - rule: 'type(self) == string ? self == ''Auto'' : (self >= 1 && self <= 100)'
                  message: must be Auto or a number from 1 to 100
              drainTimeout:
                maxLength: 18
                type: string
                description: The longest request that a stopping proxy waits for, from 1s to 24h. The default is 60s.
                x-kubernetes-validations:
                - rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) <=
                    duration('24h')
                  message: must be a time from 1s to 24h, such as 90s, 5m or 1h30m
              rollout:
                properties:
                  rehearse:
                    type: boolean
                    description: Try a change on pods that get no traffic. The default is true.
                  approval:
                    enum:
                    - Automatic
                    - Manual
                    type: string
                    description: Manual waits for `gatewright rollout approve` after the rehearsal. The default is Automatic.
                  batch:
                    description: 'How many Gateways move together after the first: a number or a share. The default is 25%.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - rule: 'type(self) == string ? self.matches(''^([1-9][0-9]?|100)%$'') : self >= 1'
                      message: must be a number from 1, or a share from 1% to 100%
                  soak:
                    maxLength: 18
                    type: string
                    description: How long each batch is watched, from 0s to 24h. The default is 30s.
                    x-kubernetes-validations:
                    - rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('0s') && duration(self)
                        <= duration('24h')
                      message: must be a time from 0s to 24h, such as 90s, 5m or 1h30m
                type: object
                description: How a change reaches the Gateways.
              featureGates:
                description: The first entry for a gate decides.
                items:
                  properties:
                    feature:
                      description: The gate's name, such as ListenerSets.
                      maxLength: 100
                      minLength: 1
                      type: string
                    mode:
                      default: Disable
                      description: Whether the gate is on.
                      enum:
                      - Enable
                      - Disable
                      type: string
                  required:
                  - feature
                  type: object
                maxItems: 64
                type: array
              values:
                description: Extra Helm values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              ignoreDrift:
                description: Fields that repairs and upgrades keep.
                items:
                  properties:
                    kind:
                      description: The kind of the release's objects, such as Deployment.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      default: '*'
                      description: A name, or a pattern with * and ?.
                      maxLength: 253
                      minLength: 1
                      type: string
                    paths:
                      description: JSON pointers to the fields to leave alone.
                      items:
                        maxLength: 512
                        pattern: ^/.+
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                  required:
                  - kind
                  - paths
                  type: object
                maxItems: 64
                type: array
              suspend:
                description: Stop writing to the cluster.
                type: boolean
              deletionPolicy:
                enum:
                - Wait
                - Orphan
                - Uninstall
                type: string
                description: What deleting a class or this Installation does. Wait, the default, holds it while Gateways use
                  it. Orphan lets it go and leaves istiod running. Uninstall does not wait for Gateways.
              kubeconfigSecretRef:
                properties:
                  name:
                    description: A Secret in Gatewright's secrets namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  key:
                    maxLength: 244
                    pattern: ^[-._a-zA-Z0-9]+$
                    type: string
                    description: The Secret's key that holds the kubeconfig. The default is `kubeconfig`.
                required:
                - name
                type: object
                description: How to reach a hosted cluster. Absent for the cluster that Gatewright runs on.
              inherited:
                properties:
                  fleet:
                    description: The Fleet.
                    type: string
                  revision:
                    description: A digest of its template. Empty while the cluster waits for its first.
                    type: string
                  rollout:
                    description: The rollout that brought it.
                    type: string
                  since:
                    description: When that was.
                    type: string
                  retry:
                    description: The Fleet's resume annotation at that time.
                    type: string
                  gatewaysWereDown:
                    description: Whether a Gateway was down before.
                    type: boolean
                  spec:
                    description: The template.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      names:
                        properties:
                          controllerName:
                            pattern: ^[a-z0-9][-a-z0-9.]*/[A-Za-z0-9][-A-Za-z0-9_./]*$
                            type: string
                            description: Classes with this controllerName are served.
                          defaultClassName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                            description: The class that istiod treats as its default.
                          operandNamespace:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                            description: Where istiod runs.
                          revision:
                            maxLength: 63
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                            type: string
                            description: The Istio revision. Empty is for an adopted istiod that has none.
                          release:
                            maxLength: 53
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                            description: The Helm release.
                          trustBundle:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                            description: The ConfigMap with istiod's root CA.
                        type: object
                        description: Names for this cluster, in place of the profile's. They cannot change under a running
                          istiod.
                      adopted:
                        type: boolean
                        description: istiod is a Helm release that existed before, and may serve a mesh. It runs on spec.values
                          alone and is never uninstalled. `gatewright adopt` sets this.
                required:
                - fleet
                type: object
                description: The template that a Fleet gave. Gatewright writes it, and the other fields override it.
            type: object
            x-kubernetes-validations:
            - rule: '!self.?adopted.orValue(false) || (self.?mode.orValue('''') != ''OLM'' && self.?deletionPolicy.orValue('''')
                != ''Uninstall'')'
              message: an adopted istiod stays in Helm mode, and is never uninstalled
            - rule: self.?adopted.orValue(false) || self.?names.?revision.orValue('-') != ''
              message: only an adopted istiod can have an empty revision
            description: What is asked for.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is about. It is -1 until there is one.
              conditions:
                description: Ready is True once istiod and every Gateway run the spec.
                items:
                  properties:
                    type:
                      description: What the condition is about, such as Ready.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              mode:
                type: string
                description: The mode in effect.
              version:
                type: string
                description: The Istio version that is installed.
              generations:
                description: The generation of istiod's Deployment.
                items:
                  properties:
                    group:
                      description: The object's API group.
                      type: string
                    version:
                      description: Its API version.
                      type: string
                    resource:
                      description: The plural of its kind.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    lastGeneration:
                      description: Its generation when it was last seen.
                      type: integer
                  required:
                  - group
                  - version
                  - resource
                  - namespace
                  - name
                  - lastGeneration
                  type: object
                type: array
              relatedResources:
                description: The objects that are kept in place for istiod.
                items:
                  properties:
                    group:
                      description: The object's API group.
                      type: string
                    version:
                      description: Its API version.
                      type: string
                    resource:
                      description: The plural of its kind.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    name:
                      description: Its name.
                      type: string
                  required:
                  - group
                  - version
                  - resource
                  - namespace
                  - name
                  type: object
                type: array
              sources:
                description: Where each setting came from, for a cluster in a Fleet.
                items:
                  properties:
                    field:
                      description: A field of the spec.
                      type: string
                    source:
                      description: Installation, or the Fleet that it is inherited from.
                      type: string
                  required:
                  - field
                  - source
                  type: object
                type: array
            type: object
            description: How it is.
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: (has(self.spec) && has(self.spec.kubeconfigSecretRef)) == (has(oldSelf.spec) && has(oldSelf.spec.kubeconfigSecretRef))
          message: spec.kubeconfigSecretRef cannot be added or removed; create another Installation
        - rule: '!oldSelf.?status.?version.hasValue() || (self.?spec.?adopted.orValue(false) == oldSelf.?spec.?adopted.orValue(false)
            && self.?spec.?names.hasValue() == oldSelf.?spec.?names.hasValue() && (!self.?spec.?names.hasValue() || self.spec.names
            == oldSelf.spec.names) && self.?spec.?inherited.?spec.?adopted.orValue(false) == oldSelf.?spec.?inherited.?spec.?adopted.orValue(false)
            && self.?spec.?inherited.?spec.?names.hasValue() == oldSelf.?spec.?inherited.?spec.?names.hasValue() && (!self.?spec.?inherited.?spec.?names.hasValue()
            || self.spec.inherited.spec.names == oldSelf.spec.inherited.spec.names))'
          message: spec.names and spec.adopted cannot change while istiod is installed, since its Gateways would be left without
            it; delete its classes first, or delete this Installation to hand an adopted istiod back
