rankrun_library(policy
  SOURCES deadlines.cc lifecycle.cc restarts.cc workers.cc
  PUBLIC rankrun_api)
