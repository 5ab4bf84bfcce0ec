# compile_for_tests(FILE DEPENDS files... COMMAND arguments...) makes FILE in the current build folder,
# where it runs the frameworks' Python with the arguments. The target compiled_modules has them all,
# so that tests run on a host that has no compiler.
add_custom_target(compiled_modules ALL)
function(compile_for_tests file)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "DEPENDS;COMMAND")
  # TVM then stores CUDA source, which suits any GPU, even if this machine has one.
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${CMAKE_COMMAND} -E env TVM_COMPILE_FORCE_FALLBACK=1
      PYTHONPATH=${RANKRUN_PYTHON_FOLDER}:${PROJECT_SOURCE_DIR}/tests
      ${RANKRUN_FRAMEWORKS}/bin/python ${arg_COMMAND}
    DEPENDS ${arg_DEPENDS} ${RANKRUN_FRAMEWORKS}/.pins
    VERBATIM)
  string(MAKE_C_IDENTIFIER compiled_${file} target)
  add_custom_target(${target} DEPENDS ${file})
  add_dependencies(${target} python_package)
  add_dependencies(compiled_modules ${target})
endfunction()
file(GLOB iree_sources ${PROJECT_SOURCE_DIR}/worker/python/rankrun/_iree/*.py)

add_subdirectory(modules)
add_subdirectory(runtimes)
add_subdirectory(conformance)
add_subdirectory(gpu)
add_subdirectory(fuzz)
add_subdirectory(bench)

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
