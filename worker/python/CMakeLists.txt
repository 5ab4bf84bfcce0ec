# The target python_package fills lib/python: the template's script, and the package rankrun.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.py *.pyi py.typed)
list(TRANSFORM sources PREPEND ${RANKRUN_PYTHON_FOLDER}/ OUTPUT_VARIABLE copies)
foreach(source copy IN ZIP_LISTS sources copies)
  add_custom_command(
    OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy}
    DEPENDS ${source})
endforeach()
add_custom_target(python_package ALL DEPENDS ${copies})
