# A softmax over the shards of four ranks, as a Relax executable that the worker links.
# The module's source is softmax.py; `./dev build rankrun examples framework_examples` compiles it.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: tvm-softmax
spec:
  module: ../../../build/examples/tvm/softmax.tar
  ranks: 4
  inputs: ["../../../build/examples/in/{rank}.npy"]
  outputs: ["../../../build/examples/tvm/out/{rank}.npy"]
