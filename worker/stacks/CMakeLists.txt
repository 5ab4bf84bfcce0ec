# A program of its own, since it reads users' binaries. It lies in lib, as py-spy does.
cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH carried OUTPUT_VARIABLE carried)
rankrun_program(rankrun-stacks
  SOURCES calls.cc main.cc proc.cc python.cc summary.cc tracer.cc unwinder.cc watcher.cc
  LIBRARIES rankrun_protocol ${carried}/lib/libdw.so ${carried}/lib/libelf.so)
target_compile_options(rankrun-stacks PRIVATE -O1 -idirafter${carried}/include)
set_target_properties(rankrun-stacks PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(plugins rankrun-stacks)

file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK ${carried}/bin/py-spy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/py-spy SYMBOLIC)
