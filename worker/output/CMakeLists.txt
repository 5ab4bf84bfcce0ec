rankrun_library(output
  SOURCES aliases.cc claim.cc cleanup.cc fingerprints.cc folder.cc item_committer.cc item_record.cc
    job_committer.cc recorder.cc report.cc results.cc resume.cc volumes.cc
  PUBLIC rankrun_collective rankrun_folders rankrun_sharding)
set_target_properties(rankrun_output PROPERTIES UNITY_BUILD_BATCH_SIZE 7)
