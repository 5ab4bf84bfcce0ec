rankrun_test(coordinator
  SOURCES coordinator_test.cc dispatcher_test.cc item_queue_test.cc referee_test.cc server_test.cc
  LIBRARIES rankrun_collective rankrun_coordinator)
