rankrun_test(gpu
  SOURCES cuda_test.cc fixture.cc jobs_test.cc plan.cc values.cc
  LIBRARIES cuda_runtime nlohmann_json::nlohmann_json rankrun_api rankrun_collective)
add_dependencies(gpu_test
  collectives_module probe_module rankrun raw_nccl_module sum_of_squares_module)
