# The modules that tests run, in build/tests/modules.
include_directories(${PROJECT_SOURCE_DIR})

rankrun_add_module(probe SOURCES probe.cc)
