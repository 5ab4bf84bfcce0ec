rankrun_library(sharding
  SOURCES assembly.cc tensor_file.cc
  PUBLIC rankrun_storage rankrun_tensor)
