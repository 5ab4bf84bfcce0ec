# The C library in the images. A module loads there if it was built against this version or older.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.39
