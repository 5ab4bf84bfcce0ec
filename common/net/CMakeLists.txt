rankrun_library(net
  SOURCES connection.cc event_loop.cc http.cc socket.cc
  PUBLIC rankrun_base)
