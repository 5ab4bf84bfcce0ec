set(module ${PROJECT_BINARY_DIR}/examples/iree/share.vmfb)
file(GLOB compiler ${PROJECT_SOURCE_DIR}/worker/python/rankrun/_iree/*.py)
# The same as: rankrun compile share.mlir -o share.vmfb
rankrun_framework_module(
  OUTPUT ${module}
  COMMAND ${RANKRUN_PYTHON_FOLDER}/rankrun_compile.py share.mlir -o ${module}
  DEPENDS share.mlir ${compiler})
