rankrun_test(rendezvous
  SOURCES coordinator_test.cc protocol_test.cc referee_test.cc server_test.cc
  LIBRARIES rankrun_collective)
