rankrun_library(policy
  SOURCES deadlines.cc goodput.cc lifecycle.cc restarts.cc workers.cc
  PUBLIC rankrun_api)
