rankrun_test(kube
  SOURCES cache_test.cc config_test.cc quantity_test.cc trimming_test.cc work_queue_test.cc
  LIBRARIES rankrun_kube)
