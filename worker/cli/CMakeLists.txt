find_package(CLI11 REQUIRED)

rankrun_program(rankrun
  SOURCES commands.cc compile.cc flag_job.cc item_results.cc junit.cc launcher.cc local_operator.cc
    main.cc plan.cc progress_bar.cc shard_flags.cc table.cc tensor_commands.cc
  LIBRARIES CLI11::CLI11 rankrun_policy rankrun_supervisor)
add_dependencies(rankrun plugins)
