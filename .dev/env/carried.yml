# What the worker carries beside its own code. OpenPMIx cannot be installed with the build's MPICH.
channels: [conda-forge]
dependencies:
  - libpmix=6.1.0
  - uv=0.12.21
