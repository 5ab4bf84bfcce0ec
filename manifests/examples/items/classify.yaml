# Four ranks label 100 batches, each taking the next when it is free. The build makes the files.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: classify
spec:
  module: classify.py
  ranks: 4
  items: {count: 100}
  inputs: ["../../../build/examples/items/batches/{item:03}.npy"]
  arguments:
    - uri: ../../../build/examples/items/classes.npy
  outputs: ["../../../build/examples/items/labels/{item:03}.json"]
