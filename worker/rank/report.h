#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/api/job.h"
#include "operator/api/status.h"
#include "worker/rank/timing.h"
#include "worker/tensor/file_layout.h"

// The job's report. docs/report.md gives its format.
namespace rankrun {

struct OutputRecord {
  std::string uri;  // Redacted.
  size_t size = 0;
  std::string checksum;
  std::vector<KeyedTensor> tensors;  // Only their dtypes and shapes are read.
};

// What one rank contributes.
struct RankRecord {
  int rank = 0;
  std::string pod;
  std::string node;
  std::string device;
  std::string transport;  // Empty for a command, as are the module's URI and digest.
  std::string module_uri;
  std::string module_sha256;
  Timings timings;
  Samples samples;
  std::vector<OutputRecord> outputs;  // Its own, or on rank 0 the job's results.
  bool has_results = false;
};

std::string encode(const RankRecord& record);

struct Report {
  std::string text;
  Timings slowest;  // For each stage, the longest time of any rank.
  std::optional<BenchmarkResult> benchmark;
};

// Joins every rank's encoded record; `first` is rank 0's. Throws BadModule if the ranks did not run
// the same module.
Report make_report(const Job& job, int attempt, const RankRecord& first,
                   std::span<const std::string> records);

}  // namespace rankrun
