rankrun_library(collective
  SOURCES arithmetic.cc checks.cc communicator.cc connect.cc ledger.cc
  PUBLIC rankrun_device rankrun_protocol
  PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(rankrun_collective PRIVATE -fno-semantic-interposition)
set_property(SOURCE arithmetic.cc PROPERTY COMPILE_OPTIONS -O3)

find_library(RANKRUN_MPICH mpi REQUIRED)
find_path(RANKRUN_MPICH_HEADERS mpi.h REQUIRED)
add_library(mpich INTERFACE)
target_include_directories(mpich SYSTEM INTERFACE ${RANKRUN_MPICH_HEADERS})
target_compile_definitions(mpich INTERFACE MPICH_SKIP_MPICXX)
target_link_libraries(mpich INTERFACE ${RANKRUN_MPICH})

rankrun_plugin(mpi SOURCES mpich/defaults.cc PRIVATE mpich)
rankrun_plugin(mpich
  SOURCES mpich/mpich_transport.cc mpich/patience.cc mpich/reductions.cc mpich/session.cc
  PRIVATE rankrun_collective mpich)

add_library(nccl_headers INTERFACE)
target_include_directories(nccl_headers SYSTEM INTERFACE ${RANKRUN_WHEELS}/nvidia/nccl/include)
target_link_libraries(nccl_headers INTERFACE cuda_headers)

add_library(nccl SHARED IMPORTED GLOBAL)
set_target_properties(nccl PROPERTIES
  IMPORTED_LOCATION ${RANKRUN_WHEELS}/nvidia/nccl/lib/libnccl.so.2
  IMPORTED_SONAME libnccl.so.2
  INTERFACE_LINK_LIBRARIES nccl_headers)

rankrun_plugin(nccl
  SOURCES nccl/nccl_transport.cc nccl/session.cc
  PRIVATE rankrun_collective nccl ${CMAKE_DL_LIBS})
