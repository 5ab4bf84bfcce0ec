# The packages of the Python client. The tests put them on their path.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
