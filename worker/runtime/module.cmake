# rankrun_add_module(NAME SOURCES ... [LIBRARIES ...] [FOLDER folder]) builds FOLDER/NAME.so as the
# target NAME_module. FOLDER defaults to the current build folder.
function(rankrun_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "SOURCES;LIBRARIES")
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${CMAKE_CURRENT_BINARY_DIR})
  endif()
  add_library(${name}_module MODULE ${arg_SOURCES})
  target_link_libraries(${name}_module PRIVATE rankrun::module ${arg_LIBRARIES})
  # Clang finds one in TVM-FFI's export macro.
  target_compile_options(${name}_module PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-unused-parameter>)
  # No search path: the worker has loaded TVM-FFI, and MPICH or NCCL, before it loads a module.
  set_target_properties(${name}_module PROPERTIES
    PREFIX ""
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${arg_FOLDER}
    CXX_VISIBILITY_PRESET hidden
    SKIP_BUILD_RPATH ON)
endfunction()
