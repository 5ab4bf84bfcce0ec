# Two libraries that stand under the names which IREE's CUDA driver opens.

rankrun_plugin(iree_mpi SOURCES open_mpi.cc)
set_target_properties(rankrun_iree_mpi PROPERTIES NO_SONAME ON)
target_link_options(rankrun_iree_mpi PRIVATE LINKER:-soname,libmpi.so)

rankrun_plugin(iree_nccl SOURCES nccl_alias.cc PRIVATE nccl)
set_target_properties(rankrun_iree_nccl PROPERTIES NO_SONAME ON)
target_link_options(rankrun_iree_nccl PRIVATE LINKER:-soname,libnccl.so)
