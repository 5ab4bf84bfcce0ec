rankrun_library(collective
  SOURCES arithmetic.cc checks.cc communicator.cc connect.cc
  PUBLIC rankrun_device)
set_property(SOURCE arithmetic.cc PROPERTY COMPILE_OPTIONS -O3)

find_library(RANKRUN_MPICH mpi REQUIRED)
find_path(RANKRUN_MPICH_HEADERS mpi.h REQUIRED)
add_library(mpich INTERFACE)
target_include_directories(mpich SYSTEM INTERFACE ${RANKRUN_MPICH_HEADERS})
target_compile_definitions(mpich INTERFACE MPICH_SKIP_MPICXX)
target_link_libraries(mpich INTERFACE ${RANKRUN_MPICH})

rankrun_plugin(mpich
  SOURCES mpich/mpich_transport.cc mpich/patience.cc mpich/reductions.cc mpich/session.cc
  PRIVATE rankrun_collective mpich)
