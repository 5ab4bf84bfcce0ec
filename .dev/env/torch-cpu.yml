# PyTorch for the image worker-python. PyPI's build cannot be imported without gigabytes of CUDA.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pytorch=2.13.0=cpu_generic*
