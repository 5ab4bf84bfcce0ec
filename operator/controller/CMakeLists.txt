find_package(CLI11 REQUIRED)
find_package(httplib REQUIRED)
find_package(prometheus-cpp REQUIRED)

rankrun_library(controller
  SOURCES announce.cc cluster.cc controller.cc images.cc installation.cc job_record.cc metrics.cc
          names.cc plan.cc pod_builder.cc pod_failure.cc pod_record.cc pod_template.cc
          pod_writer.cc probes.cc run.cc waiting.cc worker_service.cc
  PUBLIC rankrun_api rankrun_kube
  PRIVATE rankrun_link rankrun_policy httplib::httplib anl prometheus-cpp::core)

# httplib is all inline, and other libraries configure theirs differently: keep this copy private.
set_property(SOURCE probes.cc PROPERTY COMPILE_OPTIONS -fvisibility=hidden)

rankrun_program(rankrun-operator SOURCES main.cc LIBRARIES rankrun_controller CLI11::CLI11)
