# What .dev/relocate.py needs beyond the build environment.
channels: [conda-forge]
dependencies:
  - patchelf=0.19.2
