rankrun_test(runtime SOURCES runtime_test.cc LIBRARIES rankrun_runtime)
add_dependencies(runtime_test probe_module rankrun_tvm)
