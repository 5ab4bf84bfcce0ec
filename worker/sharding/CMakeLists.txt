rankrun_library(sharding
  SOURCES assembly.cc encoded_file.cc part_writer.cc tensor_file.cc
  PUBLIC rankrun_storage rankrun_tensor)
