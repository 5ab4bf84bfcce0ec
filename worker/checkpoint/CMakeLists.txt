rankrun_library(checkpoint
  SOURCES local_copy.cc manifest.cc repository.cc saver.cc
  PUBLIC rankrun_rank)
target_compile_options(rankrun_checkpoint PRIVATE -O1)
