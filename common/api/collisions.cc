#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/api/field.h"
#include "common/api/limits.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

// A shorter URI takes no less time to compare.
constexpr size_t kLeastUriBytes = 64;

// A URI as the job writes it, and the field that has it.
struct Pattern {
  std::string path;
  std::string role;
  UriTemplate uri;
  std::optional<RankRange> ranks;  // Those that use it, unless it is shared.
};

// One of the URIs that a pattern stands for.
struct Use {
  const Pattern* pattern;
  int rank = 0;
  std::optional<int> item;
};

class Uses {
 public:
  explicit Uses(const Job& job) : job_(job) {
    const Spec& spec = job.spec;
    if (spec.items) longest_item_ = longest_name(*spec.items);
    add_shards(writes_, spec.outputs, "spec.outputs", "the output");
    for (const ResultFile& file : result_files(job)) {
      const size_t first = file.results.front();
      add(writes_, spec.results[first].uri, fmt::format("result {}", first),
          item_path("spec.results", first));
    }
    add(reads_, spec.module, "the module");
    add(reads_, spec.requirements_uri, "the requirements");
    for (const ExtraFile& file : spec.files) add(reads_, file.uri, "one of spec.files");
    for (const auto& file : spec.options.parameters) add(reads_, file.uri, "a parameter file");
    for (const Argument& argument : spec.arguments) add(reads_, argument.uri, "an argument");
    add_shards(reads_, spec.inputs, "spec.inputs", "the input");
    if (spec.expect) add_shards(reads_, spec.expect->outputs, "", "the expected output");
  }

  size_t bytes() const { return bytes_of_item_ * compared_items(); }

  void check(std::string_view base_folder) const {
    if (bytes_of_item_ > kMaxJobUriBytes) {
      throw FieldError("spec", fmt::format("its ranks' URIs take {} bytes with their placeholders "
                                           "filled in, and the limit is {}; shorten them",
                                           bytes_of_item_, kMaxJobUriBytes));
    }
    std::unordered_map<std::string, Use> written;
    const auto write = [&](const Use& use) {
      const auto [earlier, fresh] = written.try_emplace(identity_of(uri_of(use), base_folder), use);
      if (!fresh) refuse(use, earlier->second);
    };
    visit(writes_, write);
    const std::optional<std::string> uri = report_uri(job_);
    const Pattern report{"spec.report", "the report",
                         UriTemplate(without_placeholders(uri.value_or("")))};
    if (uri) write({&report});
    visit(reads_, [&](const Use& use) {
      const auto writer = written.find(identity_of(uri_of(use), base_folder));
      if (writer != written.end()) refuse(writer->second, use);
    });
  }

 private:
  void add(std::vector<Pattern>& patterns, const std::string& uri, const std::string& role,
           const std::string& path = "", std::optional<RankRange> ranks = std::nullopt) {
    if (uri.empty()) return;
    const Pattern& pattern = patterns.emplace_back(path, role, UriTemplate(uri), ranks);
    const size_t longest = pattern.uri.expand(job_.name, group_size_ - 1, longest_item_).size();
    bytes_of_item_ += std::max({kLeastUriBytes, uri.size(), longest}) * (ranks ? ranks->count : 1);
  }

  void add_shards(std::vector<Pattern>& patterns, const std::vector<std::string>& uris,
                  std::string_view path, const std::string& role) {
    for (int index = 0; index < std::ssize(uris); ++index) {
      const bool serves_each = uris.size() == 1 && UriTemplate(uris[index]).has_rank();
      add(patterns, uris[index], role, item_path(path, index),
          RankRange{index, serves_each ? group_size_ : 1});
    }
  }

  // Numbered items collide by their pattern, which the first ones show.
  int compared_items() const {
    if (!job_.spec.items || job_.spec.items->count == 0) return 1;
    const int affordable = static_cast<int>(kMaxJobUriBytes / std::max<size_t>(bytes_of_item_, 1));
    const int most = std::max(2, std::min(kMaxRanks / group_size_, affordable));
    return std::min(job_.spec.items->count, most);
  }

  void visit(const std::vector<Pattern>& patterns, const auto& visit_use) const {
    for (int item = 0; item < compared_items(); ++item) {
      for (const Pattern& pattern : patterns) {
        if (item > 0 && !pattern.uri.has_item()) continue;
        const auto [first, count] = pattern.ranks.value_or(RankRange{0, 1});
        for (int rank = first; rank < first + count; ++rank) {
          visit_use({&pattern, rank, job_.spec.items ? std::optional(item) : std::nullopt});
        }
      }
    }
  }

  std::string item_of(const Use& use) const {
    return use.item && job_.spec.items ? item_name(*job_.spec.items, *use.item) : "";
  }

  std::string uri_of(const Use& use) const {
    return use.pattern->uri.expand(job_.name, use.rank, item_of(use));
  }

  std::string role_of(const Use& use) const {
    return use.pattern->role + (use.pattern->ranks ? fmt::format(" of rank {}", use.rank) : "") +
           (use.item ? " for item " + in_quotes(item_of(use)) : "");
  }

  [[noreturn]] void refuse(const Use& writer, const Use& other) const {
    throw FieldError(writer.pattern->path,
                     fmt::format("{} is both {} and {}", redact_uri(uri_of(writer)),
                                 role_of(writer), role_of(other)));
  }

  const Job& job_;
  const int group_size_ = group_size(job_.spec);
  std::string longest_item_;
  std::vector<Pattern> writes_;
  std::vector<Pattern> reads_;
  size_t bytes_of_item_ = 0;  // Or of the job, if it has no items.
};

}  // namespace

void check_collisions(const Job& job, std::string_view base_folder) {
  Uses(job).check(base_folder);
}

size_t compared_uri_bytes(const Job& job) { return Uses(job).bytes(); }

}  // namespace rankrun::inline api
