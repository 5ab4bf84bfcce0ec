rankrun_library(rank
  SOURCES arguments.cc command_work.cc environment.cc expectation.cc kept_tensors.cc local_files.cc
    module_work.cc outbox.cc performer.cc pod_cache.cc programs.cc publication.cc rank.cc report.cc
    results.cc setup.cc standing_reporter.cc supervisor_link.cc sweeper.cc template.cc
    template_channel.cc timing.cc work.cc working_folder.cc items/item_rank.cc items/item_record.cc
    items/keeper.cc items/porter.cc
  PUBLIC rankrun_rendezvous rankrun_runtime rankrun_sharding)
