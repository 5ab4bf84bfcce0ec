# Checks and times five variants of a kernel. The one that crashes costs only itself.
# The build makes the files, and compiles the variants with kernels.py.
apiVersion: rankrun.dev/v1alpha1
kind: RankJob
metadata:
  name: sweep
spec:
  module: ../../../build/examples/items/kernels/{item}.tar
  items: {names: [tile-1, tile-4, broken, tile-16, tile-64], maxFailed: 1, timeoutSeconds: 60}
  backoffLimit: 0
  inputs: ["../../../build/examples/items/factors.npy"]
  arguments:
    - zeros: {shape: [128, 128], dtype: float32}
  expect: {outputs: ["../../../build/examples/items/product.npy"], rtol: 0.00001}
  benchmark: {repeat: 3, minRepeatMs: 20}
  report: ../../../build/examples/items/sweep.report.json
