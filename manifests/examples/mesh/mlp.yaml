# A two-layer MLP on a 2 by 2 mesh: the batch is split over one axis, the hidden units over the other.
# The build makes the tensors.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: mlp
spec:
  module: model.py
  function: mlp
  ranks: 4
  mesh: {axes: [data, model], shape: [2, 2]}
  arguments:
    - uri: ../../../build/examples/mesh/x.npy
      shard: [{axis: 0, over: [data]}]
    - uri: &weights ../../../build/examples/mesh/weights.safetensors
      key: w1
      shard: [{axis: 1, over: [model]}]
    - {uri: *weights, key: b1, shard: [{axis: 0, over: [model]}]}
    - {uri: *weights, key: w2, shard: [{axis: 0, over: [model]}]}
    - {uri: *weights, key: b2}
  results:
    - uri: ../../../build/examples/mesh/mlp.npy
      shard: [{axis: 0, over: [data]}]
