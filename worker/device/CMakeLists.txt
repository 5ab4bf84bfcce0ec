rankrun_library(device
  SOURCES device.cc nvml.cc
  PUBLIC rankrun_tensor
  PRIVATE ${CMAKE_DL_LIBS})

# The toolkit of the build environment, never the system's.
find_program(RANKRUN_NVCC nvcc PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES bin NO_DEFAULT_PATH REQUIRED)
cmake_path(GET RANKRUN_NVCC PARENT_PATH programs)
cmake_path(SET toolkit NORMALIZE ${programs}/../targets/x86_64-linux)

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${toolkit}/include)

# For modules. It is static, so that a host needs only the driver.
add_library(cuda_runtime INTERFACE)
target_link_libraries(cuda_runtime
  INTERFACE cuda_headers ${toolkit}/lib/libcudart_static.a Threads::Threads rt ${CMAKE_DL_LIBS})

rankrun_plugin(cuda
  SOURCES cuda/cuda_device.cc cuda/driver.cc cuda/stream.cc
  PRIVATE rankrun_device cuda_headers ${toolkit}/lib/stubs/libcuda.so)
# A call that the driver lacks is then an error as the plugin loads, and no crash later.
target_link_options(rankrun_cuda PRIVATE LINKER:-z,now)
