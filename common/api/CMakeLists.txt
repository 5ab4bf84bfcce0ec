find_package(yaml-cpp REQUIRED)

rankrun_library(api
  SOURCES client.cc collisions.cc documents.cc field.cc job.cc manifest.cc messages.cc metadata.cc
    program_reader.cc sharding_reader.cc spec.cc spec_reader.cc status.cc uri_syntax.cc
    uris.cc worker.cc yaml.cc
  PUBLIC rankrun_base nlohmann_json::nlohmann_json
  PRIVATE yaml-cpp::yaml-cpp)
