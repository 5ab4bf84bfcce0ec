rankrun_library(console
  SOURCES command.cc item_results.cc junit.cc narrator.cc table.cc transcript.cc
  PUBLIC rankrun_api)
