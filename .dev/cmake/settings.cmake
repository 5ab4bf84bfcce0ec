# Language, warnings, sanitizers and the layout of the build folder.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Most of the time to compile or lint a file goes to its headers, so a target's files share them.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

# bin/ and lib/ keep their places relative to each other in images and archives too.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(RANKRUN_PYTHON_FOLDER ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-Werror>"
  "$<$<COMPILE_LANGUAGE:CXX>:-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=>")
add_link_options(LINKER:--as-needed LINKER:-z,relro)
# The linker looks for the libraries that ours need under its sysroot only.
add_link_options(LINKER:-rpath-link,${CMAKE_PREFIX_PATH}/lib)

set(RANKRUN_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
if(RANKRUN_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${RANKRUN_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${RANKRUN_SANITIZE})
endif()
