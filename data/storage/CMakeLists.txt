find_package(aws-c-common REQUIRED)
find_package(aws-checksums REQUIRED)

rankrun_library(storage
  SOURCES client/scheme.cc client/store.cc copy.cc file.cc network.cc ranges.cc storage.cc uri.cc
    volume.cc
  PUBLIC rankrun_base
  PRIVATE rankrun_net AWS::aws-checksums nlohmann_json::nlohmann_json)

find_package(CURL REQUIRED)
rankrun_plugin(http
  SOURCES http/request.cc http/scheme.cc
  PRIVATE rankrun_storage CURL::libcurl)

find_package(AWSSDK REQUIRED QUIET COMPONENTS s3)
rankrun_plugin(s3
  SOURCES s3/object.cc s3/scheme.cc s3/sdk.cc
  PRIVATE rankrun_storage aws-cpp-sdk-s3 aws-cpp-sdk-core)

find_package(LibArchive REQUIRED)
rankrun_plugin(archive
  SOURCES archive/extract.cc archive/zip_reader.cc archive/zip_writer.cc
  PRIVATE rankrun_base LibArchive::LibArchive)
