# Four ranks each read a shard, sum it over all ranks, and write the sum.
# The module's source is allreduce.cc; the build makes it and the shards.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: allreduce
spec:
  module: ../../build/examples/allreduce.so
  function: main
  ranks: 4
  inputs: ["../../build/examples/in/{rank}.npy"]
  outputs: ["../../build/examples/out/{rank}.npy"]
