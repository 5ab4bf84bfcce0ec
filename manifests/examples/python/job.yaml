# Four ranks standardize their shards, with statistics that they sum over all ranks.
# The build makes the shards, and copies standardize.py beside the other examples' modules.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: standardize
spec:
  module: ../../../build/examples/python/standardize.py
  ranks: 4
  inputs: ["../../../build/examples/in/{rank}.npy"]
  outputs: ["../../../build/examples/python/out/{rank}.npy"]
