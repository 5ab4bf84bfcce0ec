set(folder ${PROJECT_BINARY_DIR}/examples)

rankrun_add_module(allreduce SOURCES allreduce.cc FOLDER ${folder})

set(inputs ${folder}/in/0.npy ${folder}/in/1.npy ${folder}/in/2.npy ${folder}/in/3.npy)
add_custom_command(
  OUTPUT ${inputs}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/make_inputs.py ${folder}/in
  DEPENDS make_inputs.py)

add_custom_target(examples ALL DEPENDS allreduce_module ${inputs})
