rankrun_test(storage SOURCES client_test.cc file_test.cc transfer_test.cc LIBRARIES rankrun_storage)
add_dependencies(storage_test rankrun_http rankrun_s3)
