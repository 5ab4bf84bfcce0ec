rankrun_test(collective
  SOURCES communicator_test.cc fake_nccl.cc nccl_test.cc
  LIBRARIES nccl_headers rankrun_collective)
# So that the nccl plugin binds to fake_nccl.cc.
target_link_options(collective_test PRIVATE "LINKER:--export-dynamic-symbol=nccl*")
add_dependencies(collective_test rankrun_nccl)
