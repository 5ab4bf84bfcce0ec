# It lacks the stable ABI that nanobind needs, so the extension is also built with its headers.
channels: [conda-forge]
dependencies:
  - python=3.11.17
  - pip=26.2.1
