find_package(CLI11 REQUIRED)
find_package(prometheus-cpp REQUIRED)

rankrun_library(controller
  SOURCES cluster.cc controller.cc diagnosis.cc gang.cc images.cc job_record.cc kueue.cc
    metrics.cc names.cc placement.cc plan.cc pod_builder.cc pod_record.cc pod_template.cc
    pod_writer.cc pool_keeper.cc pool_plan.cc pool_record.cc run.cc spares.cc worker_service.cc
  PUBLIC rankrun_api rankrun_kube
  PRIVATE rankrun_link rankrun_policy prometheus-cpp::core)

rankrun_program(rankrun-operator SOURCES main.cc LIBRARIES rankrun_controller CLI11::CLI11)
