# For the tests of torch_xla, which needs an older PyTorch than the frameworks environment has.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
  - numpy=2.5.4
  - pytorch=2.9.1=cpu_generic*
  - pyyaml=6.0.3
  - requests=2.32.5
