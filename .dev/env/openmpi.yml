# For the tests of programs that are built with Open MPI.
channels: [conda-forge]
dependencies:
  - openmpi=5.0.11
