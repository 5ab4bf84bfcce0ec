#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <span>

#include "common/api/field.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/threads.h"
#include "data/folders/nesting.h"
#include "data/folders/reports.h"
#include "data/storage/volume.h"
#include "worker/output/checks.h"
#include "worker/output/item_record.h"

namespace rankrun::worker::output {
namespace {

// The uses that one URI of the job stands for: one for each of its items and ranks.
struct Pattern {
  std::string role;
  UriTemplate uri;
  std::optional<int> first_rank;  // Only a shard has ranks.
  int ranks = 1;
  int64_t uses = 1;
};

struct Usage {
  const Pattern* pattern;
  int64_t index;
};

class AliasCheck {
 public:
  AliasCheck(const Job& job, std::string base_folder, const OwnFiles& own)
      : job_(job), base_folder_(std::move(base_folder)) {
    list_writes(own);
    list_reads(own);
    if (!own.work_folder.empty()) {
      work_folder_ = links_.follow(std::filesystem::absolute(own.work_folder)) + '/';
    }
  }

  // Only hashes are kept of all, since there may be many millions. Equal ones get a closer look.
  void run() {
    if (writes_.empty()) return;
    const std::vector<size_t> written = hashes_of_writes();
    std::vector<size_t> suspects;
    for (size_t i = 1; i < written.size(); ++i) {
      if (written[i] == written[i - 1]) suspects.push_back(written[i]);
    }
    std::mutex mutex;
    if (suspects.empty()) {
      for_each_use(reads_, [&](Usage use) {
        const size_t hash = hash_of(use);
        if (!std::ranges::binary_search(written, hash)) return;
        const std::lock_guard lock(mutex);
        suspects.push_back(hash);
      });
    }
    std::ranges::sort(suspects);
    if (!suspects.empty()) name_the_first(suspects);
  }

 private:
  void add(std::vector<Pattern>& list, std::string role, const std::string& uri,
           std::optional<int> first_rank = {}, int ranks = 1) const {
    if (uri.empty()) return;
    UriTemplate pattern(uri);
    const int64_t items = pattern.has_item() && job_.spec.items ? job_.spec.items->count : 1;
    if (!pattern.has_rank()) ranks = 1;
    list.push_back({std::move(role), std::move(pattern), first_rank, ranks, items * ranks});
  }

  void add_shards(std::vector<Pattern>& list, const std::string& role,
                  const std::vector<std::string>& uris) const {
    for (int index = 0; index < std::ssize(uris); ++index) {
      add(list, role, uris[index], index, uris.size() == 1 ? group_size(job_.spec) : 1);
    }
  }

  void add_own(std::vector<Pattern>& list, std::string role, const std::string& path) const {
    if (path.empty() || path == "-" || path.starts_with("/dev/")) return;
    add(list, std::move(role), without_placeholders(std::filesystem::absolute(path).string()));
  }

  void list_writes(const OwnFiles& own) {
    add_shards(writes_, "the output", job_.spec.outputs);
    for (const ResultFile& file : result_files(job_)) {
      const size_t index = file.results.front();
      add(writes_, fmt::format("result {}", index), job_.spec.results[index].uri);
    }
    if (const auto report = report_uri(job_)) {
      add(writes_, "the report", without_placeholders(*report));
      if (has_folder_outputs(job_.spec)) {
        add(writes_, "the note of earlier outputs",
            without_placeholders(*report + folders::StaleFiles::kNoteEnding));
      }
      const storage::Uri located(*report, base_folder_);
      for (const storage::Uri& file : ItemRecord::files_beside(located.text())) {
        if (job_.spec.items && split_uri(*report).scheme != Scheme::Http) {
          add(writes_, "the record of items", without_placeholders(file.text()));
        }
      }
    }
    if (const auto record = failure_record_uri(job_)) {
      add(writes_, "the record of a failure", without_placeholders(*record));
    }
    add_own(writes_, "the JUnit file", own.junit);
  }

  void list_reads(const OwnFiles& own) {
    const Spec& spec = job_.spec;
    add(reads_, "the module", spec.module);
    add(reads_, "the requirements", spec.requirements_uri);
    if (!spec.command.empty() && spec.command.front().contains('/')) {
      add(reads_, "the command", without_placeholders(spec.command.front()));
    }
    for (const ExtraFile& file : spec.files) add(reads_, "one of spec.files", file.uri);
    for (const ParameterFile& file : spec.options.parameters)
      add(reads_, "a parameter file", file.uri);
    for (const Argument& argument : spec.arguments) add(reads_, "an argument", argument.uri);
    add_shards(reads_, "the input", spec.inputs);
    if (spec.expect) add_shards(reads_, "the expected output", spec.expect->outputs);
    add_own(reads_, "the manifest", own.manifest);
  }

  // On a network volume each folder costs a round trip, so many are asked about at once.
  static void for_each_use(const std::vector<Pattern>& list, const auto& visit) {
    constexpr int64_t kBatch = 4096;
    constexpr size_t kThreads = 16;
    for (const Pattern& pattern : list) {
      on_threads(kThreads, (pattern.uses + kBatch - 1) / kBatch, [&](size_t batch) {
        const int64_t first = static_cast<int64_t>(batch) * kBatch;
        for (int64_t index = first; index < std::min(first + kBatch, pattern.uses); ++index) {
          visit(Usage{&pattern, index});
        }
      });
    }
  }

  std::vector<size_t> hashes_of_writes() {
    std::map<const Pattern*, size_t> starts;
    size_t count = 0;
    for (const Pattern& pattern : writes_)
      starts[&pattern] = std::exchange(count, count + pattern.uses);
    std::vector<size_t> hashes(count);
    for_each_use(writes_, [&](Usage use) {
      if (use.index == 0) check_outside_work_folder(use);
      hashes[starts.at(use.pattern) + use.index] = hash_of(use);
    });
    std::ranges::sort(hashes);
    return hashes;
  }

  void check_outside_work_folder(Usage use) {
    const std::optional<std::string> path = locate(use).local_path();
    if (!path || work_folder_.empty() || !links_.follow(*path).starts_with(work_folder_)) return;
    throw Error(Reason::InvalidSpec, "{}, {}, is in rankrun's own folder {}", role_of(use), *path,
                work_folder_);
  }

  // In order, so that the message is the same each time.
  void name_the_first(const std::vector<size_t>& suspects) {
    std::map<std::string, Usage> writers;
    for (const std::vector<Pattern>* list : {&writes_, &reads_}) {
      for (const Pattern& pattern : *list) {
        for (Usage use{&pattern, 0}; use.index < pattern.uses; ++use.index) {
          if (!std::ranges::binary_search(suspects, hash_of(use))) continue;
          std::string place = identity(use);
          if (const auto writer = writers.find(place); writer != writers.end()) {
            refuse(writer->second, use);
          }
          if (list == &writes_) writers.emplace(std::move(place), use);
        }
      }
    }
  }

  [[noreturn]] void refuse(Usage writer, Usage other) const {
    const std::string first = locate(writer).redacted();
    const std::string second = locate(other).redacted();
    if (first == second) {
      throw Error(Reason::InvalidSpec, "{} is both {} and {}", first, role_of(writer),
                  role_of(other));
    }
    throw Error(Reason::InvalidSpec, "{} and {} are one file, which is both {} and {}", first,
                second, role_of(writer), role_of(other));
  }

  static int rank_of(Usage use) {
    return use.pattern->first_rank.value_or(0) + static_cast<int>(use.index % use.pattern->ranks);
  }

  std::string item_of(Usage use) const {
    if (!job_.spec.items || !use.pattern->uri.has_item()) return "";
    return item_name(*job_.spec.items, static_cast<int>(use.index / use.pattern->ranks));
  }

  std::string role_of(Usage use) const {
    std::string role = use.pattern->role;
    if (use.pattern->first_rank) role += fmt::format(" of rank {}", rank_of(use));
    if (const std::string item = item_of(use); !item.empty())
      role += " for item " + in_quotes(item);
    return role;
  }

  storage::Uri locate(Usage use) const {
    return {use.pattern->uri.expand(job_.name, rank_of(use), item_of(use)), base_folder_};
  }

  std::string identity(Usage use) {
    const storage::Uri uri = locate(use);
    return uri.text().starts_with('/') ? links_.identity(uri.text()) : identity_of(uri.text(), "");
  }

  size_t hash_of(Usage use) { return std::hash<std::string>()(identity(use)); }

  const Job& job_;
  const std::string base_folder_;
  std::string work_folder_;
  std::vector<Pattern> writes_;
  std::vector<Pattern> reads_;
  storage::Links links_;
};

}  // namespace

void check_aliases(const Job& job, const std::string& base_folder, const OwnFiles& own) {
  AliasCheck(job, base_folder, own).run();
  folders::check_nesting(job, base_folder);
}

}  // namespace rankrun::worker::output
