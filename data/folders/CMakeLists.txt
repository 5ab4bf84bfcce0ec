rankrun_library(folders
  SOURCES listing.cc nesting.cc patterns.cc reports.cc
  PUBLIC rankrun_api rankrun_storage)
