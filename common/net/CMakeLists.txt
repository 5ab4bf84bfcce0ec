rankrun_library(net
  SOURCES connection.cc event_loop.cc local_socket.cc socket.cc
  PUBLIC rankrun_base)

# Apart, so that a rank's interpreter keeps its own libssl.
rankrun_library(tls
  SOURCES exchange.cc http.cc tls.cc
  PUBLIC rankrun_net
  PRIVATE OpenSSL::SSL)
