#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/api/job.h"

namespace rankrun {

// A valid job's URIs with their placeholders filled in. A relative path stays relative.

// One of the URIs that are the same for all ranks.
std::string shared_uri(const Job& job, const std::string& uri);

std::string module_uri(const Job& job);
std::optional<std::string> input_uri(const Job& job, int rank);
std::optional<std::string> output_uri(const Job& job, int rank);

// The files of spec.results, each with the indices of the results that it holds.
struct ResultFile {
  std::string uri;
  std::vector<size_t> results;
};

std::vector<ResultFile> result_files(const Job& job);

// spec.report, or else <name>.report.json in the deepest folder, free of placeholders, of the
// first S3 or file output or result.
std::optional<std::string> report_uri(const Job& job);

}  // namespace rankrun
