rankrun_library(coordinator
  SOURCES admission.cc callers.cc calls.cc checkpoints.cc client.cc coordinator.cc dispatcher.cc
    group.cc hangs.cc item_queue.cc referee.cc relay.cc server.cc surveys.cc
  PUBLIC rankrun_protocol rankrun_tls)
