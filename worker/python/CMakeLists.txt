# The target python_package fills lib/python: the zygote's script, the package rankrun, and in
# site what every Python of a job has on its path.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.py *.pyi py.typed METADATA entry_points.txt)
list(TRANSFORM sources PREPEND ${RANKRUN_PYTHON_FOLDER}/ OUTPUT_VARIABLE copies)
foreach(source copy IN ZIP_LISTS sources copies)
  add_custom_command(
    OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy}
    DEPENDS ${source})
endforeach()
add_custom_target(python_package ALL DEPENDS ${copies})

# A rank serves a client with this cloudpickle if its image has none.
file(COPY ${RANKRUN_WHEELS}/cloudpickle DESTINATION ${RANKRUN_PYTHON_FOLDER}/spare
  PATTERN __pycache__ EXCLUDE)
file(GLOB licence ${RANKRUN_WHEELS}/cloudpickle-*.dist-info/licenses/LICENSE)
file(COPY ${licence} DESTINATION ${RANKRUN_PYTHON_FOLDER}/spare/cloudpickle)

find_package(nanobind CONFIG REQUIRED PATHS ${RANKRUN_WHEELS}/nanobind/cmake)
# With a domain of its own, it shares no state with the nanobind inside JAX or IREE.
nanobind_add_module(_native STABLE_ABI NB_DOMAIN rankrun NB_SUPPRESS_WARNINGS
  arrays.cc calls.cc context.cc native.cc)
target_compile_options(nanobind-static-abi3 PRIVATE -Wno-shadow)
target_include_directories(_native SYSTEM PRIVATE ${RANKRUN_WHEELS}/tvm_ffi/include)
target_link_libraries(_native PRIVATE rankrun_zygote)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${RANKRUN_PYTHON_FOLDER}/rankrun)
add_dependencies(python_package _native)

# nanobind has the stable ABI only from Python 3.12 on, so each earlier one gets its own extension.
set(nanobind ${RANKRUN_WHEELS}/nanobind)
foreach(minor 10 11)
  cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH python-3${minor} OUTPUT_VARIABLE python)
  set(target _native_3${minor})
  add_library(${target} MODULE arrays.cc calls.cc context.cc native.cc
    ${nanobind}/src/nb_combined.cpp)
  target_include_directories(${target} SYSTEM PRIVATE ${python}/include/python3.${minor}
    ${nanobind}/include ${nanobind}/ext/robin_map/include ${RANKRUN_WHEELS}/tvm_ffi/include)
  target_compile_definitions(${target} PRIVATE NB_DOMAIN=rankrun NB_COMPACT_ASSERTIONS)
  target_compile_options(${target} PRIVATE -O1 -g0 -fno-strict-aliasing -fvisibility=hidden -w)
  target_link_libraries(${target} PRIVATE rankrun_zygote)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .cpython-3${minor}-x86_64-linux-gnu.so
    LIBRARY_OUTPUT_DIRECTORY ${RANKRUN_PYTHON_FOLDER}/rankrun EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(python_package ${target})
endforeach()
set_source_files_properties(${nanobind}/src/nb_combined.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(rankrun/_iree/libraries)
