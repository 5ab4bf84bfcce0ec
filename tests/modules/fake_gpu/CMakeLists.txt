# In build/tests/modules/fake_gpu, under the names of NVIDIA's libraries.
function(fake_library name version source)
  add_library(fake_${name} SHARED ${source})
  target_link_libraries(fake_${name} PRIVATE nccl_headers ${ARGN})
  set_target_properties(fake_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

fake_library(cuda 1 cuda.cc)
fake_library(nvidia-ml 1 nvml.cc)
fake_library(nccl 2 nccl.cc fake_cuda)
