rankrun_test(runtime SOURCES runtime_test.cc LIBRARIES rankrun_runtime tvm_ffi)
add_dependencies(runtime_test probe_module rankrun_tvm)
