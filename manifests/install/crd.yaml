# Written by `./dev manifests` from charts/rankrun. Change the chart, not this file.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rankjobs.rankrun.dev
  labels:
    app.kubernetes.io/name: rankrun
spec:
  group: rankrun.dev
  scope: Namespaced
  names:
    kind: RankJob
    listKind: RankJobList
    plural: rankjobs
    singular: rankjob
    shortNames: [rj]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .status.phase
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Ranks, type: integer, jsonPath: .spec.ranks}
        - {name: Device, type: string, jsonPath: .spec.device}
        - {name: Attempt, type: integer, jsonPath: .status.attempt}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Failure, type: string, jsonPath: .status.failure.reason}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Items, type: integer, jsonPath: .status.items.total}
        - {name: Succeeded, type: integer, jsonPath: .status.items.succeeded}
        - {name: Failed, type: integer, jsonPath: .status.items.failed}
        - {name: Function, type: string, jsonPath: .spec.function, priority: 1}
        - {name: Seconds, type: number, jsonPath: .status.timings.total, priority: 1}
        - {name: Message, type: string, jsonPath: .status.failure.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A RankJob calls one function of a module on every rank of a group, gives each rank its
            shard of the input, and stores each rank's output.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: metadata.name may not be more than 63 characters, since it labels the pods
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: >-
                What to run. Once the job exists, only suspend, the deadlines and the TTL can
                change. A URI is s3://, http://, https://, file:// or a path in the pod. In it,
                {job} stands for the job's name.
              type: object
              x-kubernetes-validations:
                - rule: self.ranks <= 4096 * self.ranksPerPod
                  fieldPath: .ranks
                  message: a job has at most 4096 pods; raise ranksPerPod
                - rule: has(self.module) || has(self.command) || has(self.client) || has(self.holds)
                  fieldPath: .module
                  reason: FieldValueRequired
                  message: is required, unless the job has a command
                - rule: "!has(self.client) || !has(self.module)"
                  fieldPath: .client
                  message: cannot be used with module
                - rule: "!has(self.client) || !has(self.command)"
                  fieldPath: .client
                  message: cannot be used with command
                - rule: "!has(self.client) || !has(self.items)"
                  fieldPath: .client
                  message: cannot be used with items
                - rule: "!has(self.client) || !has(self.holds)"
                  fieldPath: .client
                  message: cannot be used with holds
                - rule: "!has(self.holds) || !has(self.module)"
                  fieldPath: .holds
                  message: cannot be used with module
                - rule: "!has(self.holds) || !has(self.command)"
                  fieldPath: .holds
                  message: cannot be used with command
                - rule: "!has(self.holds) || !has(self.items)"
                  fieldPath: .holds
                  message: cannot be used with items
                - rule: "!has(self.holds) || !has(self.pool)"
                  fieldPath: .holds
                  message: cannot be used with pool
                - rule: "!has(self.checkpoint) || !has(self.items)"
                  fieldPath: .checkpoint
                  message: cannot be used with items
                - rule: "!has(self.checkpoint) || !has(self.client)"
                  fieldPath: .checkpoint
                  message: cannot be used with client
                - rule: "!has(self.checkpoint) || !has(self.holds)"
                  fieldPath: .checkpoint
                  message: cannot be used with holds
                - rule: "!has(self.spares) || !has(self.pool)"
                  fieldPath: .spares
                  message: cannot be used with pool
                - rule: "!has(self.spares) || !has(self.holds)"
                  fieldPath: .spares
                  message: cannot be used with holds
                - rule: "!has(self.spares) || !has(self.scheduling) || !has(self.scheduling.scheduler)"
                  fieldPath: .spares
                  message: cannot be used with a gang scheduler
                - rule: "!has(self.client) || has(self.pool)"
                  fieldPath: .client
                  message: needs a pool
                - rule: "!has(self.pool) || !has(self.podTemplate)"
                  fieldPath: .podTemplate
                  message: cannot be used with a pool, which has its own
                - rule: "!has(self.pool) || !has(self.gpu)"
                  fieldPath: .gpu
                  message: cannot be used with a pool, which has its own
                - rule: "!has(self.pool) || !has(self.scheduling)"
                  fieldPath: .scheduling
                  message: cannot be used with a pool, which has its own
                - rule: >-
                    has(self.pool) == has(oldSelf.pool) &&
                    (!has(self.pool) || self.pool == oldSelf.pool)
                  fieldPath: .pool
                  message: is immutable
                - rule: >-
                    has(self.client) == has(oldSelf.client) &&
                    (!has(self.client) || self.client == oldSelf.client)
                  fieldPath: .client
                  message: is immutable
                - rule: >-
                    has(self.holds) == has(oldSelf.holds) &&
                    (!has(self.holds) || self.holds == oldSelf.holds)
                  fieldPath: .holds
                  message: is immutable
                - rule: "!has(self.command) || !has(self.module)"
                  fieldPath: .module
                  message: cannot be used with a command
                - rule: "!has(self.command) || !has(self.moduleSha256)"
                  fieldPath: .moduleSha256
                  message: cannot be used with a command
                - rule: "!has(self.command) || !has(self.runtime)"
                  fieldPath: .runtime
                  message: cannot be used with a command
                - rule: "!has(self.command) || !has(self.benchmark)"
                  fieldPath: .benchmark
                  message: cannot be used with a command
                - rule: "!has(self.command) || self.__function__ == 'main'"
                  fieldPath: .function
                  message: cannot be used with a command
                - rule: "!has(self.command) || (size(self.command) > 0 && self.command[0] != '')"
                  fieldPath: .command
                  message: must begin with a program's name
                - rule: >-
                    has(self.runtime) || !has(self.module) || (self.module.matches('^(?i)https?://') ?
                    self.module.matches(
                    '^[^/]*//[^/?#]*/[^?#]*[.](so|tar|vmfb|mlir|mlirbc|jaxexport|py)([?#]|$)') :
                    self.module.matches('[.](so|tar|vmfb|mlir|mlirbc|jaxexport|py)$'))
                  fieldPath: .runtime
                  reason: FieldValueRequired
                  message: >-
                    is required, since the module's name does not end in .so, .tar, .vmfb, .mlir,
                    .mlirbc, .jaxexport or .py
                - rule: >-
                    !has(self.iree) || (has(self.runtime) ? self.runtime == 'iree' :
                    has(self.module) && self.module.matches('[.]vmfb([?#]|$)'))
                  fieldPath: .iree
                  message: is only for the runtime iree
                - rule: >-
                    !has(self.iree) || !has(self.iree.driver) || self.iree.driver == '' ||
                    (self.iree.driver == 'cuda') == (self.device == 'cuda')
                  fieldPath: .iree.driver
                  message: must be cuda if the device is cuda, and only then
                - rule: "!has(self.benchmark) || self.benchmark.repeat * self.ranks <= 500000"
                  fieldPath: .benchmark.repeat
                  message: times the number of ranks may not be more than 500000
                - rule: >-
                    !has(self.inputs) ||
                    size(self.inputs) == (has(self.items) ? self.items.ranksEach : self.ranks) ||
                    (size(self.inputs) == 1 && self.inputs[0].matches('[{]rank[:}]|/$'))
                  fieldPath: .inputs
                  message: give one URI for each rank, or one URI with {rank}
                - rule: >-
                    !has(self.outputs) ||
                    size(self.outputs) == (has(self.items) ? self.items.ranksEach : self.ranks) ||
                    size(self.outputs) == 1
                  fieldPath: .outputs
                  message: give one URI for each rank, or one URI with {rank}
                - rule: >-
                    !has(self.expect) ||
                    size(self.expect.outputs) == (has(self.items) ? self.items.ranksEach : self.ranks) ||
                    (size(self.expect.outputs) == 1 && self.expect.outputs[0].matches('[{]rank[:}]'))
                  fieldPath: .expect.outputs
                  message: give one URI for each rank, or one URI with {rank}
                - rule: >-
                    !has(self.items) || [has(self.items.count), has(self.items.names),
                    has(self.items.glob)].exists_one(given, given)
                  fieldPath: .items
                  message: must have exactly one of count, names and glob
                - rule: "!has(self.items) || self.ranks % self.items.ranksEach == 0"
                  fieldPath: .items.ranksEach
                  message: must divide the job's ranks
                - rule: >-
                    !has(self.items) || !has(self.outputs) ||
                    self.outputs.all(uri, uri.indexOf('{item') >= 0)
                  fieldPath: .outputs
                  message: must hold {item}, or the items would write to the same place
                - rule: >-
                    !has(self.items) || !has(self.results) ||
                    self.results.all(t, !has(t.uri) || t.uri.indexOf('{item') >= 0)
                  fieldPath: .results
                  message: must hold {item}, or the items would write to the same place
                - rule: >-
                    has(self.items) == has(oldSelf.items) &&
                    (!has(self.items) || (self.items == oldSelf.items && (!has(self.items.names) ||
                    self.items.names.map(n, n) == oldSelf.items.names.map(n, n))))
                  fieldPath: .items
                  message: is immutable
                - rule: >-
                    has(self.expect) == has(oldSelf.expect) &&
                    (!has(self.expect) || self.expect == oldSelf.expect)
                  fieldPath: .expect
                  message: is immutable
                - rule: "!has(self.command) || !has(self.mesh)"
                  fieldPath: .mesh
                  message: cannot be used with a command
                - rule: "!has(self.command) || !has(self.arguments)"
                  fieldPath: .arguments
                  message: cannot be used with a command
                - rule: "!has(self.command) || !has(self.results)"
                  fieldPath: .results
                  message: cannot be used with a command
                - rule: "!has(self.results) || !has(self.outputs)"
                  fieldPath: .results
                  message: cannot be used with outputs
                - rule: >-
                    !has(self.mesh) || [self.mesh.shape].all(s,
                    double(has(self.items) ? self.items.ranksEach : self.ranks) ==
                    (size(s) > 0 ? double(s[0]) : 1.0) * (size(s) > 1 ? double(s[1]) : 1.0) *
                    (size(s) > 2 ? double(s[2]) : 1.0) * (size(s) > 3 ? double(s[3]) : 1.0) *
                    (size(s) > 4 ? double(s[4]) : 1.0) * (size(s) > 5 ? double(s[5]) : 1.0) *
                    (size(s) > 6 ? double(s[6]) : 1.0) * (size(s) > 7 ? double(s[7]) : 1.0) *
                    (size(s) > 8 ? double(s[8]) : 1.0) * (size(s) > 9 ? double(s[9]) : 1.0) *
                    (size(s) > 10 ? double(s[10]) : 1.0) * (size(s) > 11 ? double(s[11]) : 1.0) *
                    (size(s) > 12 ? double(s[12]) : 1.0) * (size(s) > 13 ? double(s[13]) : 1.0) *
                    (size(s) > 14 ? double(s[14]) : 1.0) * (size(s) > 15 ? double(s[15]) : 1.0))
                  fieldPath: .mesh.shape
                  message: must have as many places as the job, or each group, has ranks
                - rule: >-
                    !has(self.mesh) || !has(self.mesh.ranks) ||
                    (size(self.mesh.ranks) == (has(self.items) ? self.items.ranksEach : self.ranks) &&
                    self.mesh.ranks.max() < size(self.mesh.ranks))
                  fieldPath: .mesh.ranks
                  message: must list each of the job's ranks
                - rule: >-
                    !has(self.arguments) || self.arguments.all(t, !has(t.shard) || t.shard.all(s,
                    s.over.all(a, has(self.mesh) ? a in self.mesh.axes : a == 'ranks')))
                  fieldPath: .arguments
                  message: names an unknown mesh axis
                  messageExpression: >-
                    'names an unknown mesh axis; the mesh has ' +
                    (has(self.mesh) ? self.mesh.axes.join(', ') : 'ranks')
                - rule: >-
                    !has(self.results) || self.results.all(t, !has(t.shard) || t.shard.all(s,
                    s.over.all(a, has(self.mesh) ? a in self.mesh.axes : a == 'ranks')))
                  fieldPath: .results
                  message: names an unknown mesh axis
                  messageExpression: >-
                    'names an unknown mesh axis; the mesh has ' +
                    (has(self.mesh) ? self.mesh.axes.join(', ') : 'ranks')
                - rule: >-
                    has(self.mesh) == has(oldSelf.mesh) &&
                    (!has(self.mesh) || (self.mesh == oldSelf.mesh && (!has(self.mesh.ranks) ||
                    self.mesh.ranks.map(r, r) == oldSelf.mesh.ranks.map(r, r))))
                  fieldPath: .mesh
                  message: is immutable
                - rule: >-
                    has(self.arguments) == has(oldSelf.arguments) &&
                    (!has(self.arguments) || self.arguments == oldSelf.arguments)
                  fieldPath: .arguments
                  message: is immutable
                - rule: >-
                    has(self.results) == has(oldSelf.results) &&
                    (!has(self.results) || self.results == oldSelf.results)
                  fieldPath: .results
                  message: is immutable
                - rule: >-
                    has(self.module) == has(oldSelf.module) &&
                    (!has(self.module) || self.module == oldSelf.module)
                  fieldPath: .module
                  message: is immutable
                - rule: >-
                    has(self.command) == has(oldSelf.command) &&
                    (!has(self.command) || self.command == oldSelf.command)
                  fieldPath: .command
                  message: is immutable
                - rule: >-
                    has(self.files) == has(oldSelf.files) &&
                    (!has(self.files) || self.files == oldSelf.files)
                  fieldPath: .files
                  message: is immutable
                - rule: >-
                    has(self.iree) == has(oldSelf.iree) &&
                    (!has(self.iree) || self.iree == oldSelf.iree)
                  fieldPath: .iree
                  message: is immutable
                - rule: >-
                    has(self.benchmark) == has(oldSelf.benchmark) &&
                    (!has(self.benchmark) || self.benchmark == oldSelf.benchmark)
                  fieldPath: .benchmark
                  message: is immutable
                - rule: >-
                    has(self.moduleSha256) == has(oldSelf.moduleSha256) &&
                    (!has(self.moduleSha256) || self.moduleSha256 == oldSelf.moduleSha256)
                  fieldPath: .moduleSha256
                  message: is immutable
                - rule: >-
                    has(self.runtime) == has(oldSelf.runtime) &&
                    (!has(self.runtime) || self.runtime == oldSelf.runtime)
                  fieldPath: .runtime
                  message: is immutable
                - rule: self.__function__ == oldSelf.__function__ # CEL reserves the plain word.
                  fieldPath: .function
                  message: is immutable
                - rule: self.ranks == oldSelf.ranks
                  fieldPath: .ranks
                  message: is immutable
                - rule: self.ranksPerPod == oldSelf.ranksPerPod
                  fieldPath: .ranksPerPod
                  message: is immutable
                - rule: self.backoffLimit == oldSelf.backoffLimit
                  fieldPath: .backoffLimit
                  message: is immutable
                - rule: >-
                    has(self.stallTimeoutSeconds) == has(oldSelf.stallTimeoutSeconds) &&
                    (!has(self.stallTimeoutSeconds) ||
                    self.stallTimeoutSeconds == oldSelf.stallTimeoutSeconds)
                  fieldPath: .stallTimeoutSeconds
                  message: is immutable
                - rule: >-
                    has(self.checkpoint) == has(oldSelf.checkpoint) &&
                    (!has(self.checkpoint) || self.checkpoint == oldSelf.checkpoint)
                  fieldPath: .checkpoint
                  message: is immutable
                - rule: >-
                    has(self.spares) == has(oldSelf.spares) &&
                    (!has(self.spares) || self.spares == oldSelf.spares)
                  fieldPath: .spares
                  message: is immutable
                - rule: "!has(self.gpu) || self.device == 'cuda'"
                  fieldPath: .gpu
                  message: "needs device: cuda"
                - rule: >-
                    has(self.gpu) == has(oldSelf.gpu) && (!has(self.gpu) || self.gpu == oldSelf.gpu)
                  fieldPath: .gpu
                  message: is immutable
                - rule: self.device == oldSelf.device
                  fieldPath: .device
                  message: is immutable
                - rule: >-
                    has(self.inputs) == has(oldSelf.inputs) &&
                    (!has(self.inputs) || self.inputs == oldSelf.inputs)
                  fieldPath: .inputs
                  message: is immutable
                - rule: >-
                    has(self.outputs) == has(oldSelf.outputs) &&
                    (!has(self.outputs) || self.outputs == oldSelf.outputs)
                  fieldPath: .outputs
                  message: is immutable
                - rule: >-
                    has(self.opaqueDtype) == has(oldSelf.opaqueDtype) &&
                    (!has(self.opaqueDtype) || self.opaqueDtype == oldSelf.opaqueDtype)
                  fieldPath: .opaqueDtype
                  message: is immutable
                - rule: >-
                    has(self.report) == has(oldSelf.report) &&
                    (!has(self.report) || self.report == oldSelf.report)
                  fieldPath: .report
                  message: is immutable
                - rule: >-
                    has(self.env) == has(oldSelf.env) &&
                    (!has(self.env) || self.env == oldSelf.env)
                  fieldPath: .env
                  message: is immutable
                - rule: >-
                    has(self.scheduling) == has(oldSelf.scheduling) &&
                    (!has(self.scheduling) || self.scheduling == oldSelf.scheduling)
                  fieldPath: .scheduling
                  message: is immutable
                - rule: >-
                    has(self.podTemplate) == has(oldSelf.podTemplate) &&
                    (!has(self.podTemplate) || self.podTemplate == oldSelf.podTemplate)
                  fieldPath: .podTemplate
                  message: is immutable
                - rule: >-
                    self == oldSelf || self.suspend != oldSelf.suspend ||
                    self.startDeadlineSeconds != oldSelf.startDeadlineSeconds ||
                    self.?activeDeadlineSeconds != oldSelf.?activeDeadlineSeconds ||
                    self.?ttlSecondsAfterFinished != oldSelf.?ttlSecondsAfterFinished
                  message: is immutable, but for suspend, the deadlines and the TTL
              properties:
                module:
                  description: URI of the program. A job has this or a command.
                  type: string
                  minLength: 1
                  maxLength: 4096
                moduleSha256:
                  description: The module's SHA-256 in hexadecimal, checked before it is loaded.
                  type: string
                  maxLength: 64
                  x-kubernetes-validations:
                    - rule: self.matches('^[0-9a-fA-F]{64}$')
                      message: must be 64 hexadecimal digits
                runtime:
                  description: >-
                    What loads the module. By default its extension decides: tvm for .so and .tar,
                    iree for .vmfb, xla for .mlir, .mlirbc and .jaxexport, python for .py.
                  type: string
                  maxLength: 16
                  enum: [tvm, iree, xla, python]
                function:
                  description: The function that each rank calls.
                  type: string
                  default: main
                  minLength: 1
                  maxLength: 256
                command:
                  description: >-
                    A program and its arguments, run as each rank, with no shell. It gets the
                    variables that PyTorch and MPICH expect, its shard as the file $RANKRUN_INPUT,
                    and writes its output to the file $RANKRUN_OUTPUT.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 256
                  items: {type: string, maxLength: 32000}
                pool:
                  description: The RankPool in whose pods the job runs, in place of pods of its own.
                  type: string
                  maxLength: 58
                  pattern: ^[a-z0-9.-]+$
                client:
                  description: >-
                    The Python client sets this, in place of a module: the SHA-256 of the secret with
                    which it makes its calls.
                  type: string
                  maxLength: 64
                  pattern: ^[0-9a-fA-F]{64}$
                holds:
                  description: >-
                    The operator sets this, in place of a module: the RankPool whose pods are this
                    job's.
                  type: string
                  maxLength: 58
                  pattern: ^[a-z0-9.-]+$
                files:
                  description: More files for the ranks' working folder, which is on Python's path.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 64
                  items:
                    type: object
                    required: [uri]
                    x-kubernetes-validations:
                      - rule: "!has(self.path) || !self.path.matches('^/|(^|/)[.][.](/|$)')"
                        fieldPath: .path
                        message: must be a relative path that stays within the working folder
                      - rule: >-
                          self.extract || self.uri.endsWith('/') || !has(self.path) ||
                          !self.path.matches('(/|(^|/)[.])$')
                        fieldPath: .path
                        message: must end in the file's name, unless extract is true
                    properties:
                      uri:
                        description: >-
                          Where the file is. With a slash at its end it is a folder, less what its
                          .gitignore leaves out.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      path:
                        description: >-
                          Its path in the working folder; by default its own name. With extract,
                          the folder to unpack into; by default the working folder itself.
                        type: string
                        maxLength: 1024
                      extract:
                        description: Whether to unpack it, as a zip file or a tar file.
                        type: boolean
                        default: false
                requirements:
                  description: >-
                    Python packages to add to the image's: a list of the lines of a requirements.txt,
                    or the URI of one.
                  x-kubernetes-preserve-unknown-fields: true # A schema has no union of types.
                  maxItems: 1024
                  maxLength: 4096
                iree:
                  description: Settings of the runtime iree.
                  type: object
                  properties:
                    driver:
                      description: The HAL driver. By default local-task, or cuda on that device.
                      type: string
                      maxLength: 256
                    parameters:
                      description: External parameter files, as .irpa, .gguf or .safetensors.
                      type: array
                      x-kubernetes-list-type: atomic
                      maxItems: 64
                      items:
                        type: object
                        required: [uri]
                        properties:
                          scope:
                            description: The scope under which the module asks for them.
                            type: string
                            maxLength: 256
                          uri:
                            description: Where the file is.
                            type: string
                            minLength: 1
                            maxLength: 4096
                benchmark:
                  description: >-
                    Times the function, after the call that gives the outputs. The figures are in
                    status.benchmark, and every rank's samples in the report.
                  type: object
                  properties:
                    number:
                      description: Calls in one sample, at the least.
                      type: integer
                      default: 3
                      minimum: 1
                      maximum: 2147483647
                    repeat:
                      description: Samples to take.
                      type: integer
                      default: 1
                      minimum: 1
                      maximum: 10000
                    minRepeatMs:
                      description: The number of calls grows until a sample lasts this long.
                      type: integer
                      default: 100
                      minimum: 0
                      maximum: 2147483647
                    flushCpuCache:
                      description: Whether to flush all arguments but the first before each sample.
                      type: boolean
                      default: false
                ranks:
                  description: The world size. The ranks must fit in 4096 pods.
                  type: integer
                  default: 1
                  minimum: 1
                  maximum: 16384
                ranksPerPod:
                  description: Rank processes in each pod. The last pod may hold fewer.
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
                inputs:
                  description: >-
                    The shards: one URI for each rank, or one URI with {rank} or a padded {rank:05}.
                    A shard holds one .npy record for each of the function's arguments. Python and a
                    command take any file, or a folder, whose URI ends in a slash.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 1024
                  items: {type: string, minLength: 1, maxLength: 4096}
                outputs:
                  description: >-
                    Where the results go: one URI for each rank, or one URI with {rank} or a padded
                    {rank:05}. Existing outputs are replaced. No two ranks may share an output, and
                    none may be an input, the module or the report. One file without {rank} is rank
                    0's. One folder without it, whose URI ends in a slash, gathers all ranks' files.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 1024
                  items: {type: string, minLength: 1, maxLength: 4096}
                mesh:
                  description: The ranks as a grid with named axes. Without it there is one axis, ranks.
                  type: object
                  required: [axes, shape]
                  x-kubernetes-validations:
                    - rule: size(self.shape) == size(self.axes)
                      fieldPath: .shape
                      message: must have one size for each of the axes
                    - rule: self.axes.all(a, self.axes.exists_one(b, a == b))
                      fieldPath: .axes
                      message: has a duplicate axis
                  properties:
                    axes:
                      description: The axes' names. Each is also a communicator.
                      type: array
                      x-kubernetes-list-type: atomic
                      minItems: 1
                      maxItems: 16
                      items: {type: string, minLength: 1, maxLength: 63}
                    shape:
                      description: The axes' sizes, whose product is the number of ranks.
                      type: array
                      x-kubernetes-list-type: atomic
                      maxItems: 16
                      items: {type: integer, minimum: 1, maximum: 16384}
                    ranks:
                      description: The rank at each place, in row-major order. By default 0, 1, 2, ...
                      type: array
                      x-kubernetes-list-type: set
                      maxItems: 16384
                      items: {type: integer, minimum: 0}
                arguments:
                  description: >-
                    Passed after the tensors of the rank's shard. Each has exactly one of uri, zeros,
                    int, float, bool, string and json.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 256
                  items:
                    type: object
                    oneOf:
                      - required: [uri]
                      - required: [zeros]
                      - required: [int]
                      - required: [float]
                      - required: [bool]
                      - required: [string]
                      - required: [json]
                    x-kubernetes-validations:
                      - rule: has(self.uri) || !(has(self.key) || has(self.dtype))
                        message: key and dtype are only for a uri
                      - rule: has(self.uri) || has(self.zeros) || !has(self.shard)
                        message: shard is only for a uri or zeros
                      - rule: >-
                          !has(self.zeros) || !has(self.shard) || self.shard.all(s,
                          s.axis < size(self.zeros.shape) && -s.axis <= size(self.zeros.shape))
                        fieldPath: .zeros.shape
                        message: has no such axis to split
                    properties:
                      uri:
                        description: A .npy, .npz or .safetensors file that holds the whole tensor.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      key:
                        description: The tensor's key, in a file of several.
                        type: string
                        maxLength: 1024
                      dtype:
                        description: The dtype that it must have. It takes the place of opaqueDtype.
                        type: string
                        maxLength: 16
                        enum: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
                          float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz,
                          float8_e8m0fnu, float16, bfloat16, float32, float64, float128,
                          complex64, complex128, complex256]
                      shard:
                        description: The tensor's axes that are split. It is replicated over all other mesh axes.
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [axis]
                        maxItems: 16
                        items:
                          type: object
                          required: [axis, over]
                          properties:
                            axis:
                              description: An axis of the tensor. A negative one counts from the end.
                              type: integer
                              minimum: -64
                              maximum: 63
                            over:
                              description: The mesh axes that split it, outermost first.
                              type: array
                              x-kubernetes-list-type: atomic
                              minItems: 1
                              maxItems: 16
                              items: {type: string, maxLength: 63}
                      zeros:
                        description: A buffer for a function that works in place.
                        type: object
                        required: [shape, dtype]
                        properties:
                          shape:
                            description: Its whole shape.
                            type: array
                            x-kubernetes-list-type: atomic
                            maxItems: 64
                            items: {type: integer, format: int64, minimum: 0}
                          dtype:
                            description: Its dtype, by NumPy's name.
                            type: string
                            maxLength: 16
                            enum: [bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
                              float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz,
                              float8_e8m0fnu, float16, bfloat16, float32, float64, float128,
                              complex64, complex128, complex256]
                      int: {description: An integer., type: integer, format: int64}
                      float: {description: A floating-point number., type: number}
                      bool: {description: True or false., type: boolean}
                      string: {description: Text for TVM or Python., type: string, maxLength: 32000}
                      json:
                        description: Any value but null, for Python.
                        x-kubernetes-preserve-unknown-fields: true
                results:
                  description: >-
                    Where each of the function's results goes, as one whole tensor. An entry without a
                    uri discards its result. A job has this or outputs.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 256
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.uri) || !(has(self.key) || has(self.shard))
                        message: key and shard are only for a uri
                    properties:
                      uri:
                        description: A .npy, .npz or .safetensors file. An existing one is replaced.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      key:
                        description: Its key in a .npz or .safetensors file, which results may share.
                        type: string
                        minLength: 1
                        maxLength: 1024
                      shard:
                        description: The tensor's axes that are split. It is replicated over all other mesh axes.
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [axis]
                        maxItems: 16
                        items:
                          type: object
                          required: [axis, over]
                          properties:
                            axis:
                              description: An axis of the tensor. A negative one counts from the end.
                              type: integer
                              minimum: -64
                              maximum: 63
                            over:
                              description: The mesh axes that split it, outermost first.
                              type: array
                              x-kubernetes-list-type: atomic
                              minItems: 1
                              maxItems: 16
                              items: {type: string, maxLength: 63}
                opaqueDtype:
                  description: >-
                    The dtype of the one-byte opaque tensors, as NumPy saves a float8, in inputs,
                    arguments and expect. Without it they are refused. uint8 gives the bytes.
                  type: string
                  maxLength: 16
                  enum: [float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz,
                    float8_e8m0fnu, uint8]
                expect:
                  description: >-
                    The right answers, compared as numpy.testing.assert_allclose does and by count,
                    dtype and shape. A difference fails as Mismatch, and the outputs are kept.
                  type: object
                  required: [outputs]
                  properties:
                    outputs:
                      description: What each rank should return, in the form of spec.outputs.
                      type: array
                      x-kubernetes-list-type: atomic
                      maxItems: 1024
                      items: {type: string, minLength: 1, maxLength: 4096}
                    rtol: {description: The relative tolerance., type: number, minimum: 0, default: 0.0000001}
                    atol: {description: The absolute tolerance., type: number, minimum: 0, default: 0}
                items:
                  description: >-
                    Many pieces of work. The ranks form groups, and each takes the next item when it
                    is free. {item} may stand in the function and in any URI but the report's.
                  type: object
                  properties:
                    count:
                      description: The number of items, which are named 0, 1 and so on.
                      type: integer
                      minimum: 1
                      maximum: 1000000
                    names:
                      description: The items' names, in place of count. Slashes make folders.
                      type: array
                      x-kubernetes-list-type: set
                      minItems: 1
                      maxItems: 10000
                      items:
                        type: string
                        maxLength: 200
                        pattern: '^(([^/]*[^/.][^/]*|[.]{3,})/)*([^/]*[^/.][^/]*|[.]{3,})$'
                    glob:
                      description: >-
                        In place of count, a URI with *, ?, [] or **. Each match is an item, named by
                        its path below the fixed part. Without inputs, the match is the input.
                      type: string
                      minLength: 1
                      maxLength: 4096
                    resume:
                      description: >-
                        Whether to skip what an earlier job with the same report has finished, if
                        nothing that could change its result has changed.
                      type: boolean
                    ranksEach:
                      description: The ranks of a group, which are an item's world.
                      type: integer
                      default: 1
                      minimum: 1
                      maximum: 16384
                    timeoutSeconds:
                      description: How long one try of an item may take.
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                    maxFailed:
                      description: How many items may fail in a job that completes.
                      type: integer
                      default: 0
                      minimum: 0
                      maximum: 1000000
                report:
                  description: >-
                    URI of the job's JSON report. By default it is NAME.report.json in the deepest
                    folder, free of placeholders, of the first S3 or file output or result.
                  type: string
                  minLength: 1
                  maxLength: 4096
                env:
                  description: Environment variables for the ranks.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  maxItems: 256
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: self.name.matches('^[ -<>-~]+$')
                        fieldPath: .name
                        message: must be printable ASCII without "=", and not empty
                    properties:
                      name:
                        description: The variable's name.
                        type: string
                        maxLength: 256
                      value:
                        description: Its value, exactly as written. $(NAME) is not expanded.
                        type: string
                        maxLength: 32000
                backoffLimit:
                  description: >-
                    How often all ranks restart after a failure, so the function may run more than
                    once. A disruption is not counted, and an error that cannot heal ends the job.
                  type: integer
                  default: 3
                  minimum: 0
                  maximum: 2147483647
                startDeadlineSeconds:
                  description: Seconds for all ranks to meet, counted from when all pods have a node.
                  type: integer
                  default: 1800
                  minimum: 1
                  maximum: 2147483647
                activeDeadlineSeconds:
                  description: >-
                    Seconds from status.startTime after which the job fails. A job that is already
                    publishing its outputs gets 60 more.
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                stallTimeoutSeconds:
                  description: >-
                    Fails the attempt when a rank waits this long in a collective: rankrun's,
                    PyTorch's, JAX's or MPI's. Without it, an Event tells after 300 s.
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                checkpoint:
                  description: >-
                    Gives the ranks the folder $RANKRUN_CHECKPOINT, which rankrun.checkpoint() commits
                    and with which each attempt starts.
                  type: object
                  required: [uri]
                  properties:
                    uri:
                      description: A folder on S3 or on a volume that all pods share. It ends in /.
                      type: string
                      minLength: 1
                      maxLength: 4096
                    keep:
                      description: How many of the newest checkpoints stay.
                      type: integer
                      default: 2
                      minimum: 1
                      maximum: 1000
                    resume:
                      description: Whether to go on from another job's checkpoints there.
                      type: boolean
                      default: false
                spares:
                  description: More pods, which are kept warm to take the place of a lost one.
                  type: integer
                  minimum: 0
                  maximum: 256
                ttlSecondsAfterFinished:
                  description: Seconds after its end at which the job is deleted. Outputs stay.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                suspend:
                  description: >-
                    While true, the job has no pods. Resuming runs it from its last checkpoint or
                    its beginning, or runs the items that are left. A job that is already
                    publishing its outputs finishes instead.
                  type: boolean
                  default: false
                scheduling:
                  description: >-
                    How the pods get their nodes. For Kueue, give the job the label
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
                        are deleted, and made again after a pause. 0 is for ever. The operator
                        sets the default; with Kueue or a gang scheduler and no topology it is 0.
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
              description: How far the job has come. The operator writes it.
              type: object
              properties:
                phase:
                  description: A summary of the conditions. Succeeded and Failed are final.
                  type: string
                  maxLength: 16
                  enum: [Pending, Running, Restarting, Suspended, Succeeded, Failed]
                attempt:
                  description: The number of the current attempt, from 1.
                  type: integer
                observedGeneration:
                  description: The metadata.generation that this status answers.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Complete, Failed and Suspended as on a batch/v1 Job; Finished for either end;
                    Ready while all ranks have met, whose reason says what a job waits for; and
                    Stalled while a collective has waited or run for 300 s.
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
                startTime:
                  description: When the job started or was last resumed. Absent while suspended.
                  type: string
                  format: date-time
                  maxLength: 64
                completionTime:
                  description: When the job succeeded or failed.
                  type: string
                  format: date-time
                  maxLength: 64
                timings:
                  description: >-
                    Seconds for each stage, on its slowest rank. start runs from startTime until
                    all ranks have met, and total until the end.
                  type: object
                  maxProperties: 32
                  additionalProperties: {type: number}
                report:
                  description: URI of the report once it is written, without credentials.
                  type: string
                  maxLength: 4096
                benchmark:
                  description: Seconds for one call, over the samples of the slowest rank.
                  type: object
                  properties:
                    rank: {description: The rank with the highest mean., type: integer}
                    number: {description: Calls in the last sample., type: integer, format: int64}
                    mean: {description: The samples' mean., type: number}
                    median: {description: Their median., type: number}
                    min: {description: The shortest., type: number}
                    max: {description: The longest., type: number}
                    std: {description: Their standard deviation., type: number}
                items:
                  description: The items that are recorded as finished, updated once a second at most.
                  type: object
                  properties:
                    total: {description: All of the job's items., type: integer}
                    succeeded: {description: Those whose outputs are published., type: integer}
                    failed: {description: Those that will not be tried again., type: integer}
                packages:
                  description: The versions that the requirements resolved to, for all attempts.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 1024
                  items: {type: string, maxLength: 253}
                bytes:
                  description: What this attempt has moved over S3 and HTTP, as it last reported.
                  type: object
                  properties:
                    read: {description: Bytes downloaded., type: integer, format: int64}
                    written: {description: Bytes uploaded., type: integer, format: int64}
                failure:
                  description: What caused the last failure. What is not known is absent.
                  type: object
                  properties:
                    reason: {description: The cause in one word., type: string, maxLength: 253}
                    message: {description: The cause for people., type: string, maxLength: 2048}
                    item: {description: The item that failed., type: string, maxLength: 800}
                    rank: {description: The rank that caused it. With an item it is the group's., type: integer}
                    pod: {description: That rank's pod., type: string, maxLength: 253}
                    node: {description: That pod's node., type: string, maxLength: 253}
                    exitCode: {description: The code that the process exited with., type: integer}
                    signal: {description: The signal that ended it., type: string, maxLength: 253}
                    stacks: {description: Where the ranks were., type: string, maxLength: 8192}
                checkpoint:
                  description: The last checkpoint that was stored whole, or restored.
                  type: object
                  properties:
                    number: {description: Its number at the URI., type: integer, format: int64}
                    bytes: {description: The size of its files., type: integer, format: int64}
                    time:
                      description: When it was committed.
                      type: string
                      format: date-time
                      maxLength: 64
                    restoredBy: {description: The last attempt that started from it., type: integer}
                goodput:
                  description: The job's time since its ranks first met, less its suspensions.
                  type: object
                  properties:
                    ratio: {description: The share that was not lost., type: number}
                    keptSeconds: {description: Of work that is saved or done., type: number}
                    lostSeconds: {description: Of restarts and the work they undid., type: number}
                    countedTime:
                      description: What has passed since then is in neither yet.
                      type: string
                      format: date-time
                      maxLength: 64
                lostNodes:
                  description: The nodes on which pods were lost. After two losses, new pods avoid one.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 1024
                  items:
                    type: object
                    properties:
                      name: {description: The node's name., type: string, maxLength: 253}
                      losses: {description: How often pods were lost there., type: integer}
                spares:
                  description: The spare pods that wait, or that have taken another's place.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 4352
                  items:
                    type: object
                    properties:
                      index: {description: The index in its name and label., type: integer}
                      replaces: {description: The index of the place it has taken., type: integer}
                sparesMade:
                  description: How many spares the job has had.
                  type: integer
                failures:
                  description: The failures so far that count against backoffLimit.
                  type: integer
                restartTime:
                  description: The current attempt starts no earlier.
                  type: string
                  format: date-time
                  maxLength: 64
                metAttempt:
                  description: The last attempt in which all ranks met.
                  type: integer
                missingPod:
                  description: A pod that its peers have lost, and whose fate is not known yet.
                  type: object
                  properties:
                    index: {description: Its index., type: integer}
                    since:
                      description: When it was reported.
                      type: string
                      format: date-time
                      maxLength: 64
                replacedPods:
                  description: The pods that were replaced alone.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 4096
                  items:
                    type: object
                    properties:
                      index: {description: The pod's index., type: integer}
                      generation: {description: Attempts ended before it was made., type: integer}
                badNodes:
                  description: The nodes on which a GPU has failed. New pods keep off them.
                  type: array
                  x-kubernetes-list-type: set
                  maxItems: 1024
                  items: {type: string, maxLength: 253}
                oomItems:
                  description: The items that were running when a container was killed for memory.
                  type: array
                  maxItems: 1024
                  items:
                    type: object
                    properties:
                      index: {description: The item's index., type: integer}
                      tries: {description: How often it was held to be the cause., type: integer}
                poolPods:
                  description: With a pool, the job's pods by index. An empty name is one that it lacks.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 4096
                  items: {type: string, maxLength: 253}
                poolRanksPerPod:
                  description: With a pool, the ranks in each of those pods.
                  type: integer
                certificate:
                  description: With a client, the SHA-256 of the certificate that the pods show it.
                  type: string
                  maxLength: 64
                podGeneration:
                  description: How many attempts had ended when the other pods were made.
                  type: integer
                scheduledTime:
                  description: When all pods had a node. startDeadlineSeconds counts from here.
                  type: string
                  format: date-time
                  maxLength: 64
                coordinator:
                  description: The address and port at which this attempt's pods meet.
                  type: string
                  maxLength: 253
                commitGranted:
                  description: Whether this attempt may publish its outputs.
                  type: boolean
                queue:
                  description: The queue of Kueue's in which the current pods are.
                  type: string
                  maxLength: 253
                partlyPlacedTime:
                  description: Since when only some of the pods have had a node.
                  type: string
                  format: date-time
                  maxLength: 64
                interruptionTime:
                  description: Since when a job whose ranks had met has not been running.
                  type: string
                  format: date-time
                  maxLength: 64
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rankpools.rankrun.dev
  labels:
    app.kubernetes.io/name: rankrun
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
