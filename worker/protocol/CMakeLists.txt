rankrun_library(protocol
  SOURCES link.cc rank_runs.cc requests.cc setup.cc stacks.cc wire.cc
  PUBLIC rankrun_api rankrun_net)
