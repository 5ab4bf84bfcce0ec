find_package(prometheus-cpp REQUIRED)

rankrun_library(supervisor
  SOURCES attempt.cc clearing.cc client_link.cc ending.cc environment.cc exporter.cc gateway.cc
    helper.cc log_forwarder.cc lookout.cc operator_line.cc packages.cc pmi.cc pmix.cc
    pod_processes.cc pool_pod.cc rank_process.cc rank_socket.cc saver_link.cc session.cc spare.cc
    stack_reader.cc stacks_port.cc supervisor.cc zygote_process.cc
  PUBLIC rankrun_coordinator rankrun_link rankrun_rank
  PRIVATE prometheus-cpp::core ${CMAKE_DL_LIBS})
set_target_properties(rankrun_supervisor PROPERTIES UNITY_BUILD_BATCH_SIZE 13)

# OpenPMIx is loaded as a plugin is, and so under a name that no user's MPI asks for.
cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH carried OUTPUT_VARIABLE carried)
set(lib ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(MAKE_DIRECTORY ${lib})
file(CREATE_LINK ${carried}/lib/libpmix.so.2 ${lib}/librankrun_pmix.so SYMBOLIC)
file(CREATE_LINK ${carried}/bin/uv ${lib}/uv SYMBOLIC)
