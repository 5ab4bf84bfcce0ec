# The kinds of target that the folders declare.

# rankrun_folders(FOLDER...) adds the product's folders. Nothing is built while one of them includes
# what it may not use.
function(rankrun_folders)
  set(sources "")
  foreach(folder IN LISTS ARGV)
    add_subdirectory(${folder})
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h)
    list(APPEND sources ${found})
  endforeach()
  add_custom_command(
    OUTPUT layers.checked
    COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/.dev/layers.py ${PROJECT_SOURCE_DIR} ${ARGV}
    COMMAND ${CMAKE_COMMAND} -E touch layers.checked
    DEPENDS .dev/layers.py ${sources})
  add_custom_target(layers DEPENDS layers.checked)
  add_dependencies(rankrun_base layers)
endfunction()

# rankrun_library(NAME SOURCES ... [PUBLIC libs] [PRIVATE libs]) builds lib/librankrun_NAME.so as
# the target rankrun_NAME. Undefined symbols are errors.
function(rankrun_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(rankrun_${name} SHARED ${arg_SOURCES})
  target_include_directories(rankrun_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(rankrun_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_link_options(rankrun_${name} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:LINKER:--no-undefined> # Clang leaves its sanitizers to the program.
    LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_property(TARGET rankrun_${name} APPEND PROPERTY BUILD_RPATH "$ORIGIN")
endfunction()

# rankrun_plugin(NAME ...) is a library that nothing links to (common/base/plugin.h). It is built
# with the worker.
add_custom_target(plugins)
function(rankrun_plugin name)
  rankrun_library(${name} ${ARGN})
  add_dependencies(plugins rankrun_${name})
endfunction()

# rankrun_program(NAME SOURCES ... LIBRARIES ...) builds bin/NAME.
function(rankrun_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()

# rankrun_test(NAME SOURCES ... LIBRARIES ...) builds tests/NAME_test and registers it with CTest.
# Tests are not optimised: that halves their compile time.
function(rankrun_test name)
  rankrun_program(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE GTest::gmock_main rapidcheck)
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

# rankrun_framework_module(OUTPUT files... COMMAND arguments... [DEPENDS files...]) makes the files
# in the target framework_examples, by running the frameworks' Python with the arguments in the
# current source folder. The package rankrun is on its path.
add_custom_target(framework_examples ALL)
function(rankrun_framework_module)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "OUTPUT;COMMAND;DEPENDS")
  list(GET arg_OUTPUT 0 first)
  cmake_path(GET first PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${arg_OUTPUT}
    COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${RANKRUN_PYTHON_FOLDER}
      ${RANKRUN_FRAMEWORKS}/bin/python ${arg_COMMAND}
    DEPENDS ${arg_DEPENDS} ${RANKRUN_FRAMEWORKS}/.pins
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  cmake_path(RELATIVE_PATH first BASE_DIRECTORY ${PROJECT_BINARY_DIR})
  string(MAKE_C_IDENTIFIER ${first} target)
  add_custom_target(${target} DEPENDS ${arg_OUTPUT})
  add_dependencies(${target} python_package)
  add_dependencies(framework_examples ${target})
endfunction()
