#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include <nlohmann/json.hpp>

#include "common/api/job.h"

namespace rankrun::kubectl {

// The files of a job that are on this machine: those that a bare path names, unless it is in a
// volume that the job mounts. While the job runs, each of their folders has a stand-in on S3.
class LocalFiles {
 public:
  // Relative paths start at `base_folder`. Throws InvalidSpec if a file to read is missing.
  LocalFiles(Json object, const Job& job, std::string base_folder);

  bool empty() const { return folders_.empty(); }
  bool has_outputs() const { return has_outputs_; }

  // Copies the files to read below `staging`, and returns the job that uses the stand-ins.
  Json upload(const std::string& staging, const std::stop_token& stop) const;

  // Where a URI below `staging` stands in for.
  std::optional<std::string> path_of(const std::string& uri, const std::string& staging) const;

  // The URIs that are below `staging` and were not uploaded, less the workers' bookkeeping.
  std::vector<std::string> written(const std::string& staging, const std::string& report) const;

  // A JSON text with every stand-in replaced by its folder.
  std::string with_local_paths(std::string json, const std::string& staging) const;

 private:
  // A URI of the spec, as a folder that is free of placeholders and the rest.
  struct Place {
    Json::json_pointer field;
    size_t folder = 0;
    std::string rest;
  };

  void add(const Json::json_pointer& field, const Job& job, bool is_read, std::optional<int> rank);
  void add_files(const Place& place, const Job& job, std::optional<int> rank);

  Json object_;
  std::string base_folder_;
  std::vector<std::string> folders_;  // Each with its slash.
  std::vector<Place> places_;
  std::map<std::string, std::string> uploads_;  // The path, by its name below the staging.
  uint64_t upload_bytes_ = 0;
  bool has_outputs_ = false;
};

}  // namespace rankrun::kubectl
