# Four ranks each divide their shard by the sum of all shards, so rank r writes (r + 1) / 10.
# The module's source is share.mlir; `./dev build framework_examples` compiles it.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: iree-share
spec:
  module: ../../../build/examples/iree/share.vmfb
  ranks: 4
  inputs: ["../../../build/examples/in/{rank}.npy"]
  outputs: ["../../../build/examples/iree/out/{rank}.npy"]
