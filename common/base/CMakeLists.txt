rankrun_library(base
  SOURCES crypto.cc error.cc fd.cc host.cc meters.cc plugin.cc process.cc text.cc threads.cc
    time.cc
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto ${CMAKE_DL_LIBS})
set_property(SOURCE host.cc PROPERTY COMPILE_DEFINITIONS RANKRUN_VERSION="${PROJECT_VERSION}")
