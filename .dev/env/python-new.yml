# The Python in a user's own image, for tests/cluster: newer than the one that built the extension.
channels: [conda-forge]
dependencies:
  - python=3.13.16
  - pip=26.2.1
