rankrun_plugin(tvm
  SOURCES compiled.cc disco.cc host.cc library.cc relax.cc tar.cc tensors.cc tvm_function.cc
  PRIVATE rankrun_runtime tvm_ffi ${CMAKE_DL_LIBS})

set(pins ${PROJECT_SOURCE_DIR}/.dev/env/frameworks.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pins})
file(STRINGS ${pins} pin REGEX "^apache-tvm==")
string(REGEX MATCH "[0-9]+\\.[0-9]+" version ${pin})
target_compile_definitions(rankrun_tvm PRIVATE RANKRUN_TVM_VERSION="${version}")

# The rest serves only modules from TVM's compiler, and needs the environments frameworks and tvm.
cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH tvm OUTPUT_VARIABLE tools)
cmake_path(REPLACE_FILENAME CMAKE_PREFIX_PATH frameworks OUTPUT_VARIABLE frameworks)
set(wheel ${frameworks}/lib/python3.12/site-packages/tvm/lib)
set(nvrtc ${tools}/targets/x86_64-linux)
set(toolkit ${CMAKE_PREFIX_PATH}/targets/x86_64-linux)

rankrun_library(nvrtc
  SOURCES nvrtc.cc
  PRIVATE rankrun_base ${nvrtc}/lib/libnvrtc.so.13)
target_include_directories(rankrun_nvrtc SYSTEM PRIVATE ${nvrtc}/include)

set(links "")
macro(link_into_lib name source)
  list(APPEND links ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name})
  add_custom_command(
    OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}
    COMMAND ${CMAKE_COMMAND} -E create_symlink ${source} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}
    VERBATIM)
endmacro()
link_into_lib(libtvm_runtime.so ${wheel}/libtvm_runtime.so)
link_into_lib(libtvm_runtime_extra.so ${wheel}/libtvm_runtime_extra.so)
link_into_lib(libtvm_runtime_cuda.so ${wheel}/libtvm_runtime_cuda.so)
link_into_lib(libcudart.so.13 ${toolkit}/lib/libcudart.so.13)
link_into_lib(libnvrtc-builtins.so.13.0 ${nvrtc}/lib/libnvrtc-builtins.so.13.0)
link_into_lib(cuda-include ${toolkit}/include)
link_into_lib(ld ${tools}/bin/x86_64-conda-linux-gnu-ld)

add_custom_target(tvm_runtime ALL DEPENDS ${links})
add_dependencies(tvm_runtime rankrun_nvrtc)
