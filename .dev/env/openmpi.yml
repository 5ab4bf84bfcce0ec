# For the test that a program of Open MPI is refused.
channels: [conda-forge]
dependencies:
  - openmpi=5.0.11
