rankrun_library(api
  SOURCES collisions.cc credentials.cc field.cc job.cc location.cc messages.cc placeholders.cc
          spec.cc spec_reader.cc status.cc uris.cc
  PUBLIC rankrun_base nlohmann_json::nlohmann_json)
