#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "common/api/uris.h"
#include "common/base/error.h"
#include "data/storage/volume.h"
#include "worker/output/checks.h"

namespace rankrun::worker::output {
namespace {

// One of the URIs for each folder, of those that are files.
std::vector<storage::Uri> by_folder(const Setup& setup, const std::vector<std::string>& uris) {
  std::set<std::filesystem::path> folders;
  std::vector<storage::Uri> files;
  for (const std::string& text : uris) {
    const storage::Uri uri(text, setup.pod.base_folder);
    if (uri.local_path() &&
        folders.insert(std::filesystem::path(uri.text()).parent_path()).second) {
      files.push_back(uri);
    }
  }
  return files;
}

std::vector<std::string> written_by_rank(const Job& job, int rank, const std::string& item) {
  std::vector<std::string> uris;
  if (const auto output = output_uri(job, rank, item)) uris.push_back(*output);
  if (has_folder_outputs(job.spec)) uris.back() += "...";
  if (rank != 0) return uris;
  for (const ResultFile& file : result_files(job, item)) uris.push_back(file.uri);
  if (const auto report = report_uri(job)) uris.push_back(*report);
  return uris;
}

// All of a zip file goes through rank 0.
std::vector<std::string> written_by_several_pods(const Job& job) {
  std::vector<std::string> uris;
  if (pod_count(job.spec) == 1) return uris;
  const auto is_sharded = [&](size_t index) { return !job.spec.results[index].shard.empty(); };
  for (const auto& [uri, results] : result_files(job)) {
    if (format_of(uri) != FileFormat::Npz && std::ranges::any_of(results, is_sharded)) {
      uris.push_back(uri);
    }
  }
  return uris;
}

void check_sharing(const Setup& setup, const Placement& placement, Store& store,
                   const storage::Writer& writer) {
  const std::vector<storage::Uri> files = by_folder(setup, written_by_several_pods(setup.job));
  if (files.empty()) return;
  const auto key = [](size_t index) { return fmt::format("trial-{}", index); };
  std::deque<storage::TrialFile> trials;
  for (size_t index = 0; placement.rank == 0 && index < files.size(); ++index) {
    store.put(key(index), trials.emplace_back(files[index], writer).path());
  }
  store.barrier();
  for (size_t index = 0; placement.local_rank == 0 && index < files.size(); ++index) {
    storage::TrialFile::try_sharing(files[index], store.get(key(index)));
  }
  store.barrier();
}

}  // namespace

void check_volumes(const Setup& setup, const Placement& placement, Store& store,
                   const storage::Writer& writer) {
  if (placement.local_rank == 0 || setup.job.spec.outputs.size() > 1) {
    for (const auto& file : by_folder(setup, written_by_rank(setup.job, placement.rank, ""))) {
      storage::TrialFile(file, writer).try_publishing();
    }
  }
  check_sharing(setup, placement, store, writer);
}

void check_item_volumes(const Setup& setup, const storage::Writer& writer) {
  const Job& job = setup.job;
  for (const auto& file :
       by_folder(setup, written_by_rank(job, 0, item_name(*job.spec.items, 0)))) {
    try {
      storage::TrialFile(file, writer).try_publishing();
    } catch (const Error& error) {
      if (error.reason() != Reason::AccessDenied) throw;
    }
  }
}

}  // namespace rankrun::worker::output
