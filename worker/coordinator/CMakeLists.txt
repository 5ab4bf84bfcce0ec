rankrun_library(coordinator
  SOURCES admission.cc calls.cc coordinator.cc dispatcher.cc group.cc item_queue.cc referee.cc
    server.cc
  PUBLIC rankrun_protocol rankrun_tls)
