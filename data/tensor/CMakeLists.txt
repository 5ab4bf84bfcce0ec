rankrun_library(tensor
  SOURCES comparison.cc file_layout.cc joining.cc mesh.cc npy.cc safetensors.cc shard.cc slice.cc
    stored.cc tensor.cc
  PUBLIC rankrun_api)
