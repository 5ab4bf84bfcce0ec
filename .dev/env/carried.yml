# What the worker carries beside its own code. OpenPMIx cannot be installed with the build's MPICH.
channels: [conda-forge]
dependencies:
  - elfutils=0.194
  - libpmix=6.1.0
  - py-spy=0.4.2
  - uv=0.12.21
