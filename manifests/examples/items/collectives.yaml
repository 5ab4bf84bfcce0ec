# A suite of tests, each on a group of two ranks. The build makes the files.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: collectives
spec:
  module: collectives.py
  function: "{item}"
  ranks: 4
  items:
    names: [all_reduce, all_gather, reduce_scatter, all_to_all, broadcast]
    ranksEach: 2
  inputs: ["../../../build/examples/items/shards/{rank}.npy"]
  expect:
    outputs: ["../../../build/examples/items/expected/{item}/{rank}.npy"]
  report: ../../../build/examples/items/collectives.report.json
