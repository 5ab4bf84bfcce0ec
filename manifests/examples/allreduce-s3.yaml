# allreduce.yaml for a cluster: the module and the shards are in S3.
# `./dev cluster up` puts them into the test cluster's bucket.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: allreduce
spec:
  module: s3://demo/allreduce.so
  function: main
  ranks: 4
  inputs: ["s3://demo/in/{rank}.npy"]
  outputs: ["s3://demo/out/{rank}.npy"]
