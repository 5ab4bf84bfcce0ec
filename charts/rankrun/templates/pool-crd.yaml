# The fields that a RankJob has too are as in crd.yaml; tests/manifests checks that.
# {{ if dig "crd" "install" true .Values.AsMap }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rankpools.rankrun.dev
  labels:
    app.kubernetes.io/name: rankrun
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rankrun.dev
  scope: Namespaced
  names:
    kind: RankPool
    listKind: RankPoolList
    plural: rankpools
    singular: rankpool
    shortNames: [rp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Ranks, type: integer, jsonPath: .spec.ranks}
        - {name: Device, type: string, jsonPath: .spec.device}
        - {name: Ready, type: integer, jsonPath: .status.ready}
        - {name: Busy, type: integer, jsonPath: .status.busy}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          jsonPath: '.status.conditions[?(@.type=="Ready")].message'
          priority: 1
      schema:
        openAPIV3Schema:
          description: A RankPool keeps pods warm for Python clients and for RankJobs that name it.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 58
              message: metadata.name may not be more than 58 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: >-
                The pods. A change of anything but idleTimeoutSeconds replaces them, once the jobs
                and clients that have them are done.
              type: object
              x-kubernetes-validations:
                - rule: self.ranks <= 4096 * self.ranksPerPod
                  fieldPath: .ranks
                  message: a pool has at most 4096 pods; raise ranksPerPod
                - rule: self.ranks % self.ranksPerPod == 0
                  fieldPath: .ranksPerPod
                  message: must divide the pool's ranks
                - rule: "!has(self.gpu) || self.device == 'cuda'"
                  fieldPath: .gpu
                  message: "needs device: cuda"
              properties:
                ranks:
                  description: How many ranks it has. They must fit in 4096 pods.
                  type: integer
                  default: 1
                  minimum: 1
                  maximum: 16384
                ranksPerPod:
                  description: Rank processes in each pod.
                  type: integer
                  default: 1
                  minimum: 1
                  maximum: 16384
                device:
                  description: >-
                    Where the function runs. cuda requests a GPU for each rank of a pod, and
                    never falls back to the CPU.
                  type: string
                  default: cpu
                  maxLength: 16
                  enum: [cpu, cuda]
                gpu:
                  description: How the pods ask for their GPUs, in place of nvidia.com/gpu.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.resource) != has(self.claimTemplate)
                      message: must have exactly one of resource and claimTemplate
                  properties:
                    resource:
                      description: >-
                        A resource such as nvidia.com/mig-1g.10gb. A pod requests one for each rank.
                      type: string
                      maxLength: 317
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                      x-kubernetes-validations:
                        - {rule: "self.indexOf('/') <= 253", message: has too long a prefix}
                    claimTemplate:
                      description: A ResourceClaimTemplate that asks for all the GPUs of one pod.
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                requirements:
                  description: >-
                    Python packages to add to the image's: a list of the lines of a requirements.txt,
                    or the URI of one.
                  x-kubernetes-preserve-unknown-fields: true # A schema has no union of types.
                  maxItems: 1024
                  maxLength: 4096
                preload:
                  description: Python modules that each pod imports before its next client comes.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 64
                  items: {type: string, maxLength: 256, pattern: '^[A-Za-z_][A-Za-z0-9_.]*$'}
                idleTimeoutSeconds:
                  description: How long the pool keeps its pods while nobody uses it. 0 is for ever.
                  type: integer
                  default: 1800
                  minimum: 0
                  maximum: 2147483647
                scheduling:
                  description: >-
                    How the pods get their nodes. For Kueue, give the pool the label
                    kueue.x-k8s.io/queue-name instead.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.queue) || (has(self.scheduler) && self.scheduler == 'volcano')"
                      fieldPath: .queue
                      message: >-
                        needs scheduler: volcano; Kueue goes by the label kueue.x-k8s.io/queue-name
                  properties:
                    scheduler:
                      description: The gang scheduler that places all of the pods or none.
                      type: string
                      maxLength: 16
                      enum: [volcano, coscheduling, native]
                    queue:
                      description: Volcano's queue.
                      type: string
                      maxLength: 253
                    placementTimeoutSeconds:
                      description: >-
                        How long some pods may hold their nodes while others have none. Then all
                        are deleted, and made again after a pause. 0 is for ever, and the default.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    topology:
                      description: Keeps the pods in one rack, block or zone.
                      type: object
                      x-kubernetes-validations:
                        - rule: has(self.required) != has(self.preferred)
                          message: must have exactly one of required and preferred
                      properties:
                        required:
                          description: A node label whose value all of the pods' nodes must share.
                          type: string
                          maxLength: 317
                          pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          x-kubernetes-validations:
                            - {rule: "self.indexOf('/') <= 253", message: has too long a prefix}
                        preferred:
                          description: A node label whose value they share where there is room.
                          type: string
                          maxLength: 317
                          pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          x-kubernetes-validations:
                            - {rule: "self.indexOf('/') <= 253", message: has too long a prefix}
                podTemplate:
                  description: >-
                    Merged over the generated pod: containers, env and volumes by name, and mounts
                    by path; other lists replace. The container named worker runs the ranks.
                  type: object
                  properties:
                    metadata:
                      description: Labels and annotations for the pods.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      description: Part of a pod's spec. It is validated when the pods are created.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
            status:
              description: How the pool stands. The operator writes it.
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status is for.
                  type: integer
                  format: int64
                ready: {description: The ranks in pods that can serve., type: integer}
                busy: {description: The ranks that jobs and clients have., type: integer}
                waiting: {description: The ranks that others wait for., type: integer}
                idleSince:
                  description: Since when nobody has used it.
                  type: string
                  format: date-time
                  maxLength: 64
                conditions:
                  description: Ready, while all of its pods are. Its reason says what they wait for.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  maxItems: 16
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {description: The condition's name., type: string, maxLength: 253}
                      status:
                        description: Whether it holds.
                        type: string
                        maxLength: 16
                        enum: ["True", "False", Unknown]
                      reason: {description: The cause in one word., type: string, maxLength: 253}
                      message: {description: The cause for people., type: string, maxLength: 2048}
                      lastTransitionTime:
                        description: When its status last changed.
                        type: string
                        format: date-time
                        maxLength: 64
                failure:
                  description: What caused the last failure. What is not known is absent.
                  type: object
                  properties:
                    reason: {description: The cause in one word., type: string, maxLength: 253}
                    message: {description: The cause for people., type: string, maxLength: 2048}
                    pod: {description: The pod that failed., type: string, maxLength: 253}
                    node: {description: That pod's node., type: string, maxLength: 253}
                    exitCode: {description: The code that the process exited with., type: integer}
                    signal: {description: The signal that ended it., type: string, maxLength: 253}
# {{ end }}
