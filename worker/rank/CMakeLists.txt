rankrun_library(rank
  SOURCES module_file.cc publication.cc rank.cc report.cc setup.cc shards.cc supervisor_link.cc sweeper.cc
    template.cc template_channel.cc
  PUBLIC rankrun_rendezvous
  PRIVATE rankrun_collective rankrun_device rankrun_runtime rankrun_storage rankrun_tensor)
