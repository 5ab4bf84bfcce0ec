# The Python in which IREE, XLA and Python modules run, and the compilers that the tests use.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
  # PyPI's build cannot be imported without gigabytes of CUDA.
  - pytorch=2.13.0=cpu_generic*
