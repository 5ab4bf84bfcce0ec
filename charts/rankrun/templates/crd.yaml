# A template, so that `helm upgrade` upgrades it, but with no directives, so that kubectl can apply
# it too. operator/api repeats these rules for `rankrun validate`; tests/manifests checks both.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rankjobs.rankrun.dev
  labels:
    app.kubernetes.io/name: rankrun
  annotations:
    helm.sh/resource-policy: keep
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
              # A rule on a string may repeat the string in its message, and a URI can hold a secret.
              # So the rules stand here and point to their fields.
              x-kubernetes-validations:
                - rule: self.ranks <= 4096 * self.ranksPerPod
                  fieldPath: .ranks
                  message: a job has at most 4096 pods; raise ranksPerPod
                - rule: has(self.module) || has(self.command)
                  fieldPath: .module
                  reason: FieldValueRequired
                  message: is required, unless the job has a command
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
                    !has(self.inputs) || size(self.inputs) == self.ranks ||
                    (size(self.inputs) == 1 && self.inputs[0].matches('[{]rank[:}]'))
                  fieldPath: .inputs
                  message: give one URI for each rank, or one URI with {rank}
                - rule: >-
                    !has(self.outputs) || size(self.outputs) == self.ranks ||
                    (size(self.outputs) == 1 && self.outputs[0].matches('[{]rank[:}]'))
                  fieldPath: .outputs
                  message: give one URI for each rank, or one URI with {rank}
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
                    has(self.podTemplate) == has(oldSelf.podTemplate) &&
                    (!has(self.podTemplate) || self.podTemplate == oldSelf.podTemplate)
                  fieldPath: .podTemplate
                  message: is immutable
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
                      - rule: self.extract || !has(self.path) || !self.path.matches('(/|(^|/)[.])$')
                        fieldPath: .path
                        message: must end in the file's name, unless extract is true
                    properties:
                      uri:
                        description: Where the file is.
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
                    Where the function runs. cuda requests one nvidia.com/gpu for each rank of a
                    pod, and never falls back to the CPU.
                  type: string
                  default: cpu
                  maxLength: 16
                  enum: [cpu, cuda]
                inputs:
                  description: >-
                    The shards: one URI for each rank, or one URI with {rank} or a padded {rank:05}.
                    A shard holds one .npy record for each of the function's arguments.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 1024
                  items: {type: string, minLength: 1, maxLength: 4096}
                outputs:
                  description: >-
                    Where the results go: one URI for each rank, or one URI with {rank} or a padded
                    {rank:05}. Existing outputs are replaced. No two ranks may share an output, and
                    none may be an input, the module or the report.
                  type: array
                  x-kubernetes-list-type: atomic
                  maxItems: 1024
                  items: {type: string, minLength: 1, maxLength: 4096}
                report:
                  description: >-
                    URI of the job's JSON report. By default it is NAME.report.json in the deepest
                    folder, free of placeholders, of the first S3 or file output.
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
                    # The rule is not on the name, since NAME=secret is a likely slip.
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
                    Fails the attempt when one of rankrun's collectives waits this long for a rank.
                    Without it, an Event names the absent ranks after 300 s.
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                ttlSecondsAfterFinished:
                  description: Seconds after its end at which the job is deleted. Outputs stay.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                suspend:
                  description: >-
                    While true, the job has no pods. Resuming runs it from the beginning. A job that
                    is already publishing its outputs finishes instead.
                  type: boolean
                  default: false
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
                    Stalled while a collective has waited 300 s for a rank.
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
                failure:
                  description: What caused the last failure. What is not known is absent.
                  type: object
                  properties:
                    reason: {description: The cause in one word., type: string, maxLength: 253}
                    message: {description: The cause for people., type: string, maxLength: 2048}
                    rank: {description: The rank that caused it., type: integer}
                    pod: {description: That rank's pod., type: string, maxLength: 253}
                    node: {description: That pod's node., type: string, maxLength: 253}
                    exitCode: {description: The code that the process exited with., type: integer}
                    signal: {description: The signal that ended it., type: string, maxLength: 253}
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
