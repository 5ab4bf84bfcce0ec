rankrun_library(rendezvous
  SOURCES connection.cc coordinator.cc coordinator_client.cc coordinator_server.cc event_loop.cc
    gathering.cc handshake.cc message.cc pmi.cc socket.cc
  PUBLIC rankrun_api)
