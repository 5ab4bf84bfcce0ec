rankrun_library(protocol
  SOURCES link.cc requests.cc setup.cc stacks.cc wire.cc
  PUBLIC rankrun_api rankrun_net)
