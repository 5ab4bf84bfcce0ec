# JAX for the CUDA images. Nothing else installs it.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
