find_package(prometheus-cpp REQUIRED)

rankrun_library(supervisor
  SOURCES attempt.cc ending.cc environment.cc exporter.cc log_forwarder.cc operator_line.cc pmi.cc
    pod_processes.cc rank_process.cc session.cc supervisor.cc zygote_process.cc
  PUBLIC rankrun_coordinator rankrun_link rankrun_rank
  PRIVATE prometheus-cpp::core ${CMAKE_DL_LIBS})
