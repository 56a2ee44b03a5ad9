# Generated from libs/gatewright/model/api/crds.py by `python -m tools.generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.gatewright.dev
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: gatewright.dev
  scope: Cluster
  names:
    kind: Fleet
    plural: fleets
    singular: fleet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .status.rollout.version
    - name: Total
      type: integer
      jsonPath: .status.total
    - name: Updated
      type: integer
      jsonPath: .status.updated
    - name: Failed
      type: integer
      jsonPath: .status.failed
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
    schema:
      openAPIV3Schema:
        description: Shared settings for many Installations, and the waves in which a change of them is rolled out.
        type: object
        properties:
          spec:
            properties:
              enrol:
                description: Make an Installation for each cluster of these.
                items:
                  properties:
                    clusterAPI:
                      properties:
                        namespace:
                          description: Where the Clusters and their kubeconfig Secrets are.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        selector:
                          properties:
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have these values.
                              type: object
                            matchExpressions:
                              description: Further conditions on labels.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label is compared.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                          type: object
                          description: Which Clusters. Empty selects all.
                      required:
                      - namespace
                      type: object
                      description: Follow Cluster API's Clusters.
                  required:
                  - clusterAPI
                  type: object
                maxItems: 16
                type: array
              selector:
                properties:
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                  matchExpressions:
                    description: Further conditions on labels.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label is compared.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                type: object
                description: The Fleet's clusters, by their Installations' labels. {} selects all.
              template:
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
                    description: istiod is a Helm release that existed before, and may serve a mesh. It runs on spec.values
                      alone and is never uninstalled. `gatewright adopt` sets this.
                  gatewayAPI:
                    properties:
                      crds:
                        enum:
                        - Managed
                        - Unmanaged
                        type: string
                        description: Managed installs the Gateway API's CRDs when they are missing, and upgrades those that
                          Gatewright installed. The default comes from the profile.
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
                    - rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self)
                        <= duration('24h')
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
                        description: 'How many Gateways move together after the first: a number or a share. The default is
                          25%.'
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
                    description: What deleting a class or this Installation does. Wait, the default, holds it while Gateways
                      use it. Orphan lets it go and leaves istiod running. Uninstall does not wait for Gateways.
                type: object
                description: What its Installations inherit. An Installation's own field wins.
                x-kubernetes-validations:
                - rule: '!self.?adopted.orValue(false) || (self.?mode.orValue('''') != ''OLM'' && self.?deletionPolicy.orValue('''')
                    != ''Uninstall'')'
                  message: an adopted istiod stays in Helm mode, and is never uninstalled
                - rule: self.?adopted.orValue(false) || self.?names.?revision.orValue('-') != ''
                  message: only an adopted istiod can have an empty revision
              waves:
                description: A cluster is in the first wave that selects it. The rest come last, one by one.
                items:
                  properties:
                    name:
                      description: The wave's name.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - rule: self != 'rest'
                        message: rest is the wave of the clusters that no other selects
                    selector:
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must have these values.
                          type: object
                        matchExpressions:
                          description: Further conditions on labels.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: How the label is compared.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values for In and NotIn.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                      type: object
                      description: Its clusters, by their Installations' labels. Empty selects all.
                    maxConcurrency:
                      description: 'How many clusters change at once: a number or a share of the wave. The default is 1.'
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - rule: 'type(self) == string ? self.endsWith(''%'') : self >= 1'
                        message: must be a number from 1, or a share from 1% to 100%
                    soak:
                      maxLength: 18
                      type: string
                      description: How long the wave must stay well before the next begins. The default is 0s.
                      x-kubernetes-validations:
                      - rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('0s') && duration(self)
                          <= duration('24h')
                        message: must be a time from 0s to 24h, such as 90s, 5m or 1h30m
                    approval:
                      enum:
                      - Automatic
                      - Manual
                      type: string
                      description: Manual first waits for `gatewright rollout approve`. The default is Automatic.
                    progressDeadline:
                      maxLength: 18
                      type: string
                      description: A cluster that takes longer has failed. The default is 1h.
                      x-kubernetes-validations:
                      - rule: self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self)
                          <= duration('24h')
                        message: must be a time from 1s to 24h, such as 90s, 5m or 1h30m
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
              maxFailures:
                description: 'The rollout stops while more clusters have failed: a number or a share. The default is 0.'
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - rule: 'type(self) == string ? self.matches(''^([1-9]?[0-9]|100)%$'') : self >= 0'
                  message: must be a number from 0, or a share from 0% to 100%
              paused:
                description: Begin no further cluster.
                type: boolean
            required:
            - selector
            type: object
            description: What is asked for.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is about. It is -1 until there is one.
              conditions:
                description: Ready is True once every cluster runs the template.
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
              total:
                description: How many clusters the Fleet has.
                type: integer
              updated:
                description: How many clusters run the template.
                type: integer
              failed:
                description: How many clusters have failed.
                type: integer
              waves:
                description: The waves, in their order.
                items:
                  properties:
                    name:
                      description: The wave's name.
                      type: string
                    state:
                      description: Its progress.
                      enum:
                      - Waiting
                      - AwaitingApproval
                      - Updating
                      - Soaking
                      - Paused
                      - Halted
                      - Done
                      type: string
                    total:
                      description: How many clusters it has.
                      type: integer
                    updated:
                      description: How many clusters run the template.
                      type: integer
                    failed:
                      description: How many refused it, took too long or cannot be reached.
                      type: integer
                    waitingFor:
                      type: string
                      description: What keeps it from being done.
                    soakStart:
                      type: string
                      description: When its soak began.
                    soaked:
                      type: boolean
                      description: Whether its soak has passed.
                  required:
                  - name
                  - state
                  type: object
                type: array
              clusters:
                description: The clusters that are changing, and the first 50 failed.
                items:
                  properties:
                    name:
                      description: The Installation's name.
                      type: string
                    wave:
                      description: Its wave.
                      type: string
                    state:
                      description: Its progress.
                      enum:
                      - Pending
                      - Updating
                      - Updated
                      - Failed
                      type: string
                    message:
                      description: What it is doing, or why it failed.
                      type: string
                  required:
                  - name
                  - wave
                  - state
                  type: object
                type: array
              rollout:
                properties:
                  id:
                    description: Names the rollout, for approvals.
                    type: string
                  revision:
                    description: A digest of the template that is rolled out.
                    type: string
                  asked:
                    description: A digest of spec.template as it was written.
                    type: string
                  version:
                    type: string
                    description: The template's version. An alias is resolved once for the rollout.
                  started:
                    description: When it began.
                    type: string
                  ended:
                    type: string
                    description: When its last wave was done.
                  aborted:
                    type: boolean
                    description: Whether it goes back to the last good template.
                  retry:
                    type: string
                    description: The resume annotation that it has seen.
                  yielded:
                    additionalProperties:
                      type: string
                    type: object
                    description: The clusters that an older Fleet has, with that Fleet.
                required:
                - id
                - revision
                - asked
                - started
                type: object
                description: The latest rollout.
              lastGood:
                properties:
                  revision:
                    description: A digest of the template.
                    type: string
                  template:
                    description: The template, with an exact version.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - revision
                type: object
                description: The last template that passed every wave.
            type: object
            description: How it is.
            default:
              observedGeneration: -1
        required:
        - spec
