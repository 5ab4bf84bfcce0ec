# The modules from TVM's and IREE's compilers that run on both devices, in build/tests/runtimes.

set(examples ${PROJECT_SOURCE_DIR}/manifests/examples)
set(tvm_modules ${CMAKE_CURRENT_SOURCE_DIR}/tvm_modules.py)
set(softmax ${examples}/tvm/softmax.py)
set(share ${examples}/iree/share.mlir)
set(functions ${CMAKE_CURRENT_SOURCE_DIR}/iree/functions.mlir)

set(iree_compile -m iree.compiler.tools.scripts.iree_compile)
set(for_cuda --iree-hal-target-device=cuda)
set(for_cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
  --iree-llvmcpu-target-cpu=generic)

# The script makes many files, and this one last.
compile_for_tests(opencl.tar DEPENDS ${tvm_modules} COMMAND ${tvm_modules})
compile_for_tests(softmax-cuda.tar
  DEPENDS ${softmax}
  COMMAND ${softmax} softmax-cuda.tar [[{"kind": "cuda", "arch": "sm_75"}]])

foreach(device cpu cuda)
  compile_for_tests(functions-${device}.vmfb
    DEPENDS ${functions}
    COMMAND ${iree_compile} ${functions} -o functions-${device}.vmfb ${for_${device}})
endforeach()
compile_for_tests(share-nccl.vmfb
  DEPENDS ${share}
  COMMAND ${iree_compile} ${share} -o share-nccl.vmfb ${for_cuda})
compile_for_tests(share-cuda.vmfb
  DEPENDS ${share} ${iree_sources}
  COMMAND ${RANKRUN_PYTHON_FOLDER}/rankrun_compile.py ${share} -o share-cuda.vmfb ${for_cuda})
