set(inputs ${folder}/mesh/x.npy ${folder}/mesh/weights.safetensors)
add_custom_command(
  OUTPUT ${inputs}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/make_tensors.py ${folder}/mesh
  DEPENDS make_tensors.py)
add_custom_target(mesh_examples ALL DEPENDS ${inputs})
