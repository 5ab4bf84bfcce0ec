#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include <nlohmann/json.hpp>

#include <set>

#include "common/api/job.h"
#include "data/storage/storage.h"

namespace rankrun::kubectl {

// The files of a job that are on this machine: those that a bare path names, unless it is in a
// volume that the job mounts. While the job runs, each of their folders has a stand-in, on S3
// or with the FileServer.
class LocalFiles {
 public:
  // Relative paths start at `base_folder`. Throws InvalidSpec if a file to read is missing.
  LocalFiles(Json object, Job job, std::string base_folder);

  bool empty() const { return folders_.empty(); }
  bool has_outputs() const { return has_outputs_; }

  // Copies the files to read below `staging`, and returns the job that uses the stand-ins.
  Json upload(const std::string& staging, const std::stop_token& stop) const;

  // Where a URI below `staging` stands in for.
  std::optional<std::string> path_of(const std::string& uri, const std::string& staging) const;

  // The URIs that are below `staging` and were not uploaded, less the workers' bookkeeping.
  std::vector<std::string> written(const std::string& staging, const std::string& report) const;

  // The local output folders.
  const std::set<std::string>& output_folders() const { return output_folders_; }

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
  void add_files(const Place& place, const Job& job, bool is_read, std::optional<int> rank);
  size_t add_folder(const std::string& path);
  void add_glob(Job& job);

  void add_upload(size_t folder, const std::string& name);

  // Of a folder's stand-in, below the staging.
  std::string name_of(size_t folder) const;

  Json object_;
  std::string base_folder_;
  std::vector<std::string> folders_;  // Each with its slash.
  std::optional<size_t> here_;  // The base folder, for outputs that keep their relative paths.
  std::set<std::string> output_folders_;
  std::vector<Place> places_;
  std::map<std::string, storage::Entry>
      uploads_;  // Each with its path, by its name below the staging.
  bool has_outputs_ = false;
};

}  // namespace rankrun::kubectl
