#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <set>

#include "cli/console/item_results.h"
#include "data/storage/storage.h"

// A finished job's outputs, as its report lists them.
namespace rankrun::kubectl {

struct Output {
  std::string uri;
  uint64_t size = 0;
  std::string checksum;  // Empty, and with no size, if no report lists it.
  std::string path;      // Where it is to go.
};

struct ReportFile {
  std::string text;
  std::string job_uid;
  std::vector<Output> outputs;
};

// The items' results are kept only on request, since there may be a million.
ReportFile read_report(const std::string& uri, console::ItemResults* items = nullptr);

// What a job has recorded beside this report since it was written: "the job NAME failed at TIME:
// ...".
std::optional<std::string> later_failure(const std::string& report);

// Downloads the outputs, and replaces no file before all have the report's size and checksum.
void download(const std::vector<Output>& outputs, const std::stop_token& stop);

// The same, where some lie in these output folders. Of the files that the report at `old_report`
// lists in a folder that gets new ones, those that are not replaced go.
void download_into_folders(const std::vector<Output>& outputs, const std::set<std::string>& folders,
                           const std::optional<std::string>& old_report,
                           const std::stop_token& stop);

// Replaces the file in one step.
void save(const std::string& path, std::string_view text);

// Throws Interrupted if the stop is requested.
void heed(const std::stop_token& stop);

}  // namespace rankrun::kubectl
