rankrun_library(runtime
  SOURCES dlpack.cc runtime.cc shared_library.cc
  PUBLIC rankrun_collective
  PRIVATE rankrun_api)
set_property(SOURCE dlpack.cc PROPERTY COMPILE_OPTIONS -isystem${RANKRUN_WHEELS}/tvm_ffi/include)

add_library(tvm_ffi SHARED IMPORTED GLOBAL)
set_target_properties(tvm_ffi PROPERTIES
  IMPORTED_LOCATION ${RANKRUN_WHEELS}/tvm_ffi/lib/libtvm_ffi.so
  IMPORTED_SONAME libtvm_ffi.so
  INTERFACE_INCLUDE_DIRECTORIES ${RANKRUN_WHEELS}/tvm_ffi/include)

add_subdirectory(tvm)

# All that a module needs.
add_library(rankrun_module INTERFACE)
add_library(rankrun::module ALIAS rankrun_module)
target_include_directories(rankrun_module INTERFACE include)
target_link_libraries(rankrun_module INTERFACE tvm_ffi)
install(DIRECTORY include/rankrun ${RANKRUN_WHEELS}/tvm_ffi/include/ TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(rankrun-config-version.cmake COMPATIBILITY SameMajorVersion)
install(
  FILES module.cmake rankrun-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/rankrun-config-version.cmake
  DESTINATION lib/cmake/rankrun)

include(module.cmake)
