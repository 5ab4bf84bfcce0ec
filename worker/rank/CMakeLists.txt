rankrun_library(rank
  SOURCES command_work.cc environment.cc local_files.cc module_work.cc pod_cache.cc programs.cc
    publication.cc rank.cc report.cc setup.cc shards.cc standing_reporter.cc supervisor_link.cc sweeper.cc
    template.cc template_channel.cc timing.cc working_folder.cc
  PUBLIC rankrun_rendezvous rankrun_runtime
  PRIVATE rankrun_storage)
