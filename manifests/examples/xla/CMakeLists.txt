set(module ${PROJECT_BINARY_DIR}/examples/xla/normalize.jaxexport)
rankrun_framework_module(OUTPUT ${module} COMMAND normalize.py ${module} DEPENDS normalize.py)
