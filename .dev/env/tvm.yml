# What loading a TVM module can take: a linker for .tar files, and NVRTC for CUDA source.
channels: [conda-forge]
dependencies:
  - ld_impl_linux-64=2.46.1
  - cuda-version=13.0
  - cuda-nvrtc-dev=13.0.88
