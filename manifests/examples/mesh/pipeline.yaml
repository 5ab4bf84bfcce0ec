# Four stages pass three small batches along, by send and receive. The build makes the tensors.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: pipeline
spec:
  module: model.py
  function: pipeline
  ranks: 4
  mesh: {axes: [stage], shape: [4]}
  arguments:
    - uri: ../../../build/examples/mesh/x.npy
    - uri: ../../../build/examples/mesh/weights.safetensors
      key: layers
      shard: [{axis: 0, over: [stage]}]
    - int: 3
  results:
    - uri: ../../../build/examples/mesh/pipeline.npy
      shard: [{axis: 0, over: [stage]}]
