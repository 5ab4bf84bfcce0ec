set(folder ${PROJECT_BINARY_DIR}/examples)

rankrun_add_module(allreduce SOURCES allreduce.cc FOLDER ${folder})

set(inputs ${folder}/in/0.npy ${folder}/in/1.npy ${folder}/in/2.npy ${folder}/in/3.npy)
add_custom_command(
  OUTPUT ${inputs}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/make_inputs.py ${folder}/in
  DEPENDS make_inputs.py)

add_custom_target(examples ALL DEPENDS allreduce_module ${inputs})

# Machine code for the oldest GPU that CUDA 13 supports, and PTX that the driver compiles for others.
set(CMAKE_CUDA_ARCHITECTURES 75)
set(CMAKE_CUDA_COMPILER ${RANKRUN_NVCC})
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_PREFIX_PATH}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)

rankrun_add_module(sum_of_squares SOURCES sum_of_squares.cu FOLDER ${folder})
target_compile_options(sum_of_squares_module PRIVATE -O2 --Werror=all-warnings)
set_target_properties(sum_of_squares_module PROPERTIES CUDA_VISIBILITY_PRESET hidden)

file(GLOB runtimes CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(runtime IN LISTS runtimes)
  cmake_path(GET runtime PARENT_PATH runtime_folder)
  add_subdirectory(${runtime_folder})
endforeach()
