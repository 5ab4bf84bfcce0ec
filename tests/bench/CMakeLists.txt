# The benchmarks' own programs, in build/tests/bench.
include_directories(${PROJECT_SOURCE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

rankrun_add_module(module_times SOURCES programs/module_times.cc)
rankrun_add_module(raw_mpi SOURCES programs/raw_mpi.cc LIBRARIES mpich)
rankrun_program(meeting SOURCES programs/meeting.cc LIBRARIES rankrun_coordinator)
rankrun_program(simulated_pods SOURCES programs/simulated_pods.cc LIBRARIES rankrun_supervisor)
rankrun_program(mpi_launch SOURCES programs/mpi_launch.cc LIBRARIES mpich)
rankrun_program(mpi_times SOURCES programs/mpi_times.cc LIBRARIES mpich rankrun_tensor)
