find_package(CLI11 REQUIRED)

rankrun_program(rankrun
  SOURCES commands.cc launcher.cc local_operator.cc main.cc plan.cc tensor_commands.cc
  LIBRARIES CLI11::CLI11 rankrun_checkpoint rankrun_console rankrun_policy rankrun_supervisor
    rankrun_zygote)
add_dependencies(rankrun plugins)
