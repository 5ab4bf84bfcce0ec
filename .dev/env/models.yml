# The wheels that ./dev distilgpt2 needs besides those of the frameworks, for the same Python.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
