rankrun_library(coordinator
  SOURCES admission.cc calls.cc checkpoints.cc coordinator.cc dispatcher.cc group.cc hangs.cc
    item_queue.cc referee.cc server.cc surveys.cc
  PUBLIC rankrun_protocol rankrun_tls)
