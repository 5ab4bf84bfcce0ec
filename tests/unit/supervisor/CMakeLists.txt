rankrun_test(supervisor
  SOURCES log_forwarder_test.cc pmi_test.cc supervisor_test.cc
  LIBRARIES rankrun_policy rankrun_supervisor)
add_dependencies(supervisor_test rankrun)
