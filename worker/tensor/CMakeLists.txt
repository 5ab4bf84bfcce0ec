rankrun_library(tensor
  SOURCES dtype.cc layout.cc npy.cc shard.cc tensor.cc
  PUBLIC rankrun_base)
