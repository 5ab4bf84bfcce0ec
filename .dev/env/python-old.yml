# A Python that is too old for the worker, for tests/cluster.
channels: [conda-forge]
dependencies:
  - python=3.9.23
