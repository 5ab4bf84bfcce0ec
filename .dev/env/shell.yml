# The shell and the tools in the images that run commands.
channels: [conda-forge]
dependencies:
  - bash=5.2.37
  - coreutils=9.11
  - grep=3.12
  - sed=4.10
