rankrun_library(rendezvous
  SOURCES connection.cc coordinator.cc coordinator_client.cc coordinator_server.cc crew.cc
    dispatcher.cc event_loop.cc gathering.cc group_calls.cc handshake.cc item_messages.cc
    item_queue.cc message.cc pmi.cc referee.cc socket.cc standing.cc
  PUBLIC rankrun_api)
