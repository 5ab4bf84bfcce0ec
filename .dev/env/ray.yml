# The Python in which ./dev bench runs both Ray and a local pool.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pip=26.2.1
