#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/storage/storage.h"
#include "data/tensor/file_layout.h"
#include "worker/protocol/messages.h"
#include "worker/protocol/setup.h"

// The job's report, and the record of a failure in its place. docs/reference/report.md gives their
// formats.
namespace rankrun::worker::output {

struct Samples {
  int64_t number = 0;           // Calls in the last sample.
  std::vector<double> seconds;  // For one call, in each sample.
};

std::optional<storage::Uri> locate_report(const Setup& setup);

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
  std::optional<Failure> mismatch;
  std::string fingerprint;  // Of an item, if it has one.
};

// As JSON, which is how it travels.
std::string text_of(const RankRecord& record);

// Such a text once an item's outputs are published: with that stage, and with their versions.
std::string as_published(const std::string& record, double seconds);

struct Report {
  std::string text;
  Summary summary;  // Its timings are each stage's longest.
};

// Joins every rank's record, as text. Throws BadModule if the ranks did not run the same module.
Report make_report(const Setup& setup, int attempt, std::span<const std::string> records);

// One line of JSON for a try of an item: an element of the report's `items`, if it is the last.
std::string item_entry(const Job& job, int attempt, const ItemOutcome& outcome);

// `entries` are by item, and empty for one that has not ended.
std::string make_items_report(const Setup& setup, int attempt,
                              std::span<const std::string_view> entries,
                              const std::optional<Failure>& failure);

// What a job that has failed leaves beside its report.

std::string make_failure_record(const Job& job, const Failure& failure, const LastLines& lines);

// Once a report is published. Trouble is only logged.
void remove_failure_record(const Setup& setup);

}  // namespace rankrun::worker::output
