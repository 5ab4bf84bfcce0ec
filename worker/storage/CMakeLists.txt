find_package(aws-c-common REQUIRED)
find_package(aws-checksums REQUIRED)

rankrun_library(storage
  SOURCES checksum.cc file.cc network.cc ranges.cc remote_source.cc storage.cc uri.cc
  PUBLIC rankrun_base
  PRIVATE AWS::aws-checksums)
