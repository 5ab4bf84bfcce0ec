rankrun_test(device SOURCES device_test.cc LIBRARIES rankrun_device)
add_dependencies(device_test rankrun_cuda)
