# The target python_package fills lib/python: the zygote's script, the package rankrun, and in
# site what every Python of a CUDA job or a local run has on its path.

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

find_package(nanobind CONFIG REQUIRED PATHS ${RANKRUN_WHEELS}/nanobind/cmake)
# With a domain of its own, it shares no state with the nanobind inside JAX or IREE.
nanobind_add_module(_native STABLE_ABI NB_DOMAIN rankrun NB_SUPPRESS_WARNINGS
  arrays.cc context.cc native.cc)
target_compile_options(nanobind-static-abi3 PRIVATE -Wno-shadow)
target_include_directories(_native SYSTEM PRIVATE ${RANKRUN_WHEELS}/tvm_ffi/include)
target_link_libraries(_native PRIVATE rankrun_zygote)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${RANKRUN_PYTHON_FOLDER}/rankrun)
add_dependencies(python_package _native)

add_subdirectory(rankrun/_iree/libraries)
