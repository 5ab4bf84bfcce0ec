rankrun_library(zygote
  SOURCES zygote.cc
  PUBLIC rankrun_rank
  PRIVATE rankrun_checkpoint)
