find_package(CLI11 REQUIRED)

rankrun_library(console
  SOURCES command.cc item_results.cc job_flags.cc junit.cc narrator.cc table.cc transcript.cc
  PUBLIC rankrun_api
  PRIVATE CLI11::CLI11)
