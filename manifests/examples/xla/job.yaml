# Four ranks each hold a quarter of a vector, and divide it by the sum of the whole.
# The module's source is normalize.py; ./dev build makes it and the shards.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: xla
spec:
  module: ../../../build/examples/xla/normalize.jaxexport
  ranks: 4
  inputs: ["../../../build/examples/in/{rank}.npy"]
  outputs: ["../../../build/examples/xla/out/{rank}.npy"]
