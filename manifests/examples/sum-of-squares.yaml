# Two ranks each square a shard in a CUDA kernel, and sum the squares with NCCL.
# The module's source is sum_of_squares.cu. On a machine with one GPU, the ranks share it.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: sum-of-squares
spec:
  module: ../../build/examples/sum_of_squares.so
  device: cuda
  ranks: 2
  ranksPerPod: 2
  inputs: ["../../build/examples/in/{rank}.npy"]
  outputs: ["../../build/examples/squares/{rank}.npy"]
