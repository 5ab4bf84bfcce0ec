rankrun_library(rank
  SOURCES arguments.cc call.cc command.cc crash.cc environment.cc expectation.cc module.cc
    pod_cache.cc processes.cc session.cc timing.cc working_folder.cc
  PUBLIC rankrun_output rankrun_runtime)
