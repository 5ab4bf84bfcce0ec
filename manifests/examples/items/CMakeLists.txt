set(made ${folder}/items/made)
add_custom_command(
  OUTPUT ${made}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/make_items.py ${folder}/items
  COMMAND ${CMAKE_COMMAND} -E touch ${made}
  DEPENDS make_items.py)
add_custom_target(item_examples ALL DEPENDS ${made})

set(kernels ${folder}/items/kernels)
rankrun_framework_module(OUTPUT ${kernels}/tile-1.tar COMMAND kernels.py ${kernels} DEPENDS kernels.py)
