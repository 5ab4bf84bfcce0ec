rankrun_library(protocol
  SOURCES link.cc setup.cc wire.cc
  PUBLIC rankrun_api rankrun_net)
