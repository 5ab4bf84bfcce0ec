rankrun_library(output
  SOURCES aliases.cc claim.cc cleanup.cc item_committer.cc item_record.cc job_committer.cc
    recorder.cc report.cc results.cc volumes.cc
  PUBLIC rankrun_collective rankrun_sharding)
