# The modules that tests run, in build/tests/modules.
include_directories(${PROJECT_SOURCE_DIR})

rankrun_add_module(probe SOURCES probe.cc)
rankrun_add_module(collectives SOURCES collectives.cc)
rankrun_add_module(raw_nccl SOURCES raw_nccl.cc LIBRARIES nccl)
rankrun_add_module(transport SOURCES transport.cc LIBRARIES mpich)
