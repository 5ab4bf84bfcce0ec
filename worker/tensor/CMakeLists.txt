rankrun_library(tensor
  SOURCES comparison.cc dtype.cc file_layout.cc joining.cc layout.cc mesh.cc npy.cc safetensors.cc
    shard.cc slice.cc stored.cc tensor.cc
  PUBLIC rankrun_api)
