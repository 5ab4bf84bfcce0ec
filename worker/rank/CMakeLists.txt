rankrun_library(rank
  SOURCES arguments.cc command_work.cc environment.cc kept_tensors.cc local_files.cc module_work.cc
    pod_cache.cc programs.cc publication.cc rank.cc report.cc results.cc setup.cc
    standing_reporter.cc supervisor_link.cc sweeper.cc template.cc template_channel.cc timing.cc
    working_folder.cc
  PUBLIC rankrun_rendezvous rankrun_runtime rankrun_sharding)
