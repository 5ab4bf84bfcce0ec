# test_cpp.py runs its cases, so CTest does not.
rankrun_program(gpu_test
  SOURCES cuda_test.cc fixture.cc jobs_test.cc plan.cc values.cc
  LIBRARIES cuda_runtime GTest::gtest_main nlohmann_json::nlohmann_json rankrun_api
    rankrun_collective)
target_compile_options(gpu_test PRIVATE -O0)
set_target_properties(gpu_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(gpu_test
  collectives_module probe_module rankrun raw_nccl_module sum_of_squares_module)

# As the example is compiled.
foreach(setting ARCHITECTURES COMPILER COMPILER_LAUNCHER HOST_COMPILER STANDARD)
  get_directory_property(CMAKE_CUDA_${setting}
    DIRECTORY ${PROJECT_SOURCE_DIR}/manifests/examples DEFINITION CMAKE_CUDA_${setting})
endforeach()
enable_language(CUDA)
rankrun_add_module(kernels SOURCES kernels.cu)
target_compile_options(kernels_module PRIVATE -O2 --Werror=all-warnings)
