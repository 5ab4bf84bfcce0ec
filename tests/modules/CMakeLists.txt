# The modules that tests run, in build/tests/modules.
include_directories(${PROJECT_SOURCE_DIR})

rankrun_add_module(probe SOURCES probe.cc)
rankrun_add_module(collectives SOURCES collectives.cc)
rankrun_add_module(raw_nccl SOURCES raw_nccl.cc LIBRARIES nccl)
rankrun_add_module(transport SOURCES transport.cc LIBRARIES mpich)
rankrun_add_module(wrong_sum SOURCES wrong_sum.cc)

add_subdirectory(fake_gpu)

foreach(program mpi_sum mpi_waits)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE mpich)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
target_compile_options(mpi_waits PRIVATE -O0 -g)

rankrun_program(compile_cuda SOURCES compile_cuda.cc LIBRARIES rankrun_base)
set_target_properties(compile_cuda PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
