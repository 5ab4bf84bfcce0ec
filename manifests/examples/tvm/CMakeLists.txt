set(module ${PROJECT_BINARY_DIR}/examples/tvm/softmax.tar)
rankrun_framework_module(OUTPUT ${module} COMMAND softmax.py ${module} DEPENDS softmax.py)
add_dependencies(framework_examples tvm_runtime)
