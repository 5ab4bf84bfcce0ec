find_package(httplib REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)

rankrun_library(kube
  SOURCES client.cc config.cc connection.cc credentials.cc events.cc exec_plugin.cc kubeconfig.cc
    leader.cc log.cc object.cc port_forward.cc reflector.cc trimming.cc work_queue.cc
  PUBLIC rankrun_base nlohmann_json::nlohmann_json
  PRIVATE httplib::httplib spdlog::spdlog yaml-cpp::yaml-cpp OpenSSL::SSL anl)

# httplib is all inline, and other libraries configure theirs differently: keep this copy private.
set_property(SOURCE connection.cc PROPERTY COMPILE_OPTIONS -fvisibility=hidden)
