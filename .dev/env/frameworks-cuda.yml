# PyTorch and JAX for the CUDA images, and for the tests on a machine with a GPU.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
