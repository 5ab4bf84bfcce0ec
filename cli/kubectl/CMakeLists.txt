find_package(CLI11 REQUIRED)

rankrun_program(kubectl-rankrun
  SOURCES command_line.cc completion.cc fetch.cc file_server.cc local_files.cc logs.cc main.cc
    outputs.cc pod_logs.cc remote_job.cc run.cc smoke.cc stacks.cc status.cc target.cc
  LIBRARIES CLI11::CLI11 rankrun_console rankrun_controller rankrun_folders rankrun_policy
    rankrun_tls)
add_dependencies(kubectl-rankrun rankrun_http rankrun_s3)

# kubectl looks for this name on PATH when the shell asks it to complete a plugin's arguments.
add_custom_command(TARGET kubectl-rankrun POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink kubectl-rankrun
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kubectl_complete-rankrun)
