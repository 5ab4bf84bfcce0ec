#include "worker/output/folder.h"

#include <atomic>
#include <filesystem>
#include <map>
#include <unordered_set>

#include "common/api/limits.h"
#include "data/folders/listing.h"
#include "data/folders/nesting.h"
#include "data/storage/copy.h"
#include "worker/output/claim.h"

namespace rankrun::worker::output {
namespace {

constexpr const char* kOwnersKey = "folder-owners";

// By URI, the rank that stores a file which several have.
using Owners = std::map<std::string, int>;

Error too_many_files() {
  return {Reason::BadModule, "the outputs have more than {} files; pack them into archives",
          kMaxFolderFiles};
}

FolderFiles read_folder(const FolderPlan& plan) try {
  FolderFiles folder{plan.uri.text(), plan.path};
  if (plan.path.empty() || !std::filesystem::exists(plan.path)) return folder;
  const storage::Uri path(plan.path + '/', "/");
  storage::list(path, [&](storage::Entry file) {
    if (folder.files.size() == kMaxFolderFiles) throw too_many_files();
    folder.files.push_back({std::move(file.name), file.size});
  });
  std::ranges::sort(folder.files, {}, &FolderFile::name);
  storage::for_each_file(folder.files, [&](size_t index) {
    FolderFile& file = folder.files[index];
    folders::check_name(plan.uri, file.name);
    file.checksum = storage::checksum(path.below(file.name));
  });
  return folder;
} catch (const Error& error) {
  throw Error(Reason::BadModule, "the output: {}", error.what());
}

Owners share_out(const FolderPlan& plan, const std::vector<std::string>& parts) {
  struct Writing {
    int rank;
    std::pair<uint64_t, std::string> content;
  };
  const auto accuse = [](std::optional<int> rank, std::string message) {
    throw Accusation{{Reason::BadModule, std::move(message), rank}};
  };
  std::map<std::string, Writing> all;
  Owners owners;
  for (int rank = 0; rank < std::ssize(parts); ++rank) {
    const auto folder = decode<FolderFiles>(parts[rank]);
    for (const auto& [name, size, checksum] : folder.files) {
      const std::string uri = folder.uri + name;
      const auto [first, is_new] = all.try_emplace(uri, Writing{rank, {size, checksum}});
      if (is_new) continue;
      if (first->second.content != std::pair(size, checksum)) {
        accuse(rank, fmt::format("ranks {} and {} wrote different contents to {}; write it on one "
                                 "rank, or put {{rank}} in the output's URI",
                                 first->second.rank, rank, uri));
      }
      owners[uri] = first->second.rank;
    }
    if (all.size() > kMaxFolderFiles) throw too_many_files();
  }
  for (const auto& [uri, writing] : all) {
    const auto below = all.lower_bound(uri + '/');
    if (below != all.end() && below->first.starts_with(uri + '/')) {
      accuse(writing.rank, fmt::format("{} is a file on rank {}, and a folder on rank {}", uri,
                                       writing.rank, below->second.rank));
    }
    if (uri == plan.report || uri.starts_with(plan.report + '.') || uri.contains("/.rankrun.")) {
      accuse(writing.rank, fmt::format("{} is a name that rankrun keeps for the report and its "
                                       "records; rename the file, or set spec.report",
                                       uri));
    }
  }
  if (all.empty() && !plan.may_be_empty) {
    accuse(0, fmt::format("no rank wrote a file into the folder $RANKRUN_OUTPUT, for the output {}",
                          plan.uri.redacted()));
  }
  return owners;
}

}  // namespace

std::set<std::string> output_folders(const Setup& setup, const std::string& item) {
  std::set<std::string> uris;
  for (int rank = 0; rank < group_size(setup.job.spec); ++rank) {
    const std::string uri = output_uri(setup.job, rank, item).value();
    uris.insert(storage::Uri(uri, setup.pod.base_folder).text());
  }
  return uris;
}

FolderFiles gather_folder(const FolderPlan& plan, const Placement& placement, RankLink& link) {
  link.gather();  // Ranks that share a folder have all done with it.
  FolderFiles own = read_folder(plan);
  const std::vector<std::string> parts = link.gather(encode(own));
  if (placement.rank == 0) link.put(kOwnersKey, encode(share_out(plan, parts)));
  link.barrier();
  const auto owners = decode<Owners>(link.get(kOwnersKey));
  std::erase_if(own.files, [&](const FolderFile& file) {
    const auto owner = owners.find(own.uri + file.name);
    return owner != owners.end() && owner->second != placement.rank;
  });
  return own;
}

StagedFolder::StagedFolder(FolderFiles folder, storage::Writer writer, Lease lease)
    : folder_(std::move(folder)),
      writer_(std::move(writer)),
      lease_(std::move(lease)),
      staged_(folder_.files.size()) {
  storage::Links links;
  for (const FolderFile& file : folder_.files) folders::check_place(to_, file.name, links);
  const std::vector<bool> waits = choose_waiting();
  storage::for_each_file(folder_.files, [&](size_t index) {
    storage::discard_earlier(to_.below(folder_.files[index].name), writer_);
    if (!waits[index]) staged_[index] = stage(folder_.files[index]);
  });
}

std::vector<bool> StagedFolder::choose_waiting() const {
  constexpr size_t kAlwaysStaged = 16;        // They show that the storage takes this job's writes.
  constexpr uint64_t kMostBytes = 256 << 20;  // Publishing must fit in a pod's grace period.
  std::vector<bool> waits(folder_.files.size());
  if (to_.local_path() || waits.size() <= kAlwaysStaged) return waits;
  std::unordered_set<std::string> present;
  storage::list(to_, [&](storage::Entry file) { present.insert(std::move(file.name)); });
  uint64_t bytes = 0;
  for (size_t index = kAlwaysStaged; index < waits.size() && bytes < kMostBytes; ++index) {
    const auto& [name, size, checksum] = folder_.files[index];
    waits[index] = size <= storage::kSmallFileBytes && !present.contains(name);
    if (waits[index]) bytes += size;
  }
  return waits;
}

std::unique_ptr<storage::Staged> StagedFolder::stage(const FolderFile& file) const {
  storage::Copy copy =
      storage::stage_copy(from_.below(file.name), to_.below(file.name), writer_, [] {});
  check_unchanged(file, copy.checksum);
  return std::move(copy.staged);
}

void StagedFolder::check_unchanged(const FolderFile& file, const std::string& checksum) const {
  if (checksum == file.checksum) return;
  throw Error(Reason::FunctionError, "the output {}{} was still being written when the call ended",
              to_.redacted(), file.name);
}

void StagedFolder::create(const FolderFile& file) const {
  const std::string text = storage::read_whole(from_.below(file.name));
  const auto bytes = std::as_bytes(std::span(text));
  check_unchanged(file, storage::checksum({&bytes, 1}));
  if (storage::create(to_.below(file.name), bytes)) return;
  const auto staged = stage(file);
  check_lease(lease_);
  staged->publish();
}

// What replaces nothing goes first, so a failure there leaves the old files as they were.
void StagedFolder::publish() {
  constexpr int kFilesPerCheck = 512;
  check_lease(lease_);
  std::atomic<int> created = 0;
  storage::for_each_file(folder_.files, [&](size_t index) {
    const FolderFile& file = folder_.files[index];
    discard_ousted(lease_, to_.below(file.name), staged_[index] ? staged_[index]->handle() : "");
    if (staged_[index]) return;
    if (++created % kFilesPerCheck == 0) check_lease(lease_);
    create(file);
  });
  storage::for_each_file(std::vector<uint64_t>(staged_.size()), [this](size_t index) {
    if (staged_[index]) staged_[index]->publish();
  });
}

}  // namespace rankrun::worker::output
