#include "common/api/uris.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "common/api/field.h"
#include "common/api/uri_syntax.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

constexpr int kMaxWidth = 20;

// The width that "{name}" or "{name:05}" pads to. Empty for any other word.
std::optional<int> width_in(std::string_view word, std::string_view name) {
  const std::string padded = fmt::format("{{{}:0", name);
  if (word == fmt::format("{{{}}}", name)) return 0;
  if (!word.starts_with(padded)) return std::nullopt;
  int width = 0;
  const char* end = std::from_chars(&word[padded.size()], &word.back(), width).ptr;
  if (end != &word.back() || width < 1 || width > kMaxWidth) return std::nullopt;
  return width;
}

std::string percent_encoded(std::string_view name) {
  std::string text;
  for (const unsigned char c : name) {
    const bool is_plain =
        (c < 0x80 && std::isalnum(c) != 0) || std::string_view("-._~/").contains(c);
    text += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return text;
}

[[noreturn]] void refuse(std::string_view uri, std::string_view word) {
  // Braces in a password or a query may hold part of a secret.
  const bool plain = word.find_first_of("/@") == word.npos && redact_uri(uri).contains(word);
  throw Error(
      Reason::InvalidSpec,
      "unknown placeholder{}; use {{rank}}, a padded {{rank:05}}, {{item}} or {{job}}, and write a "
      "plain brace twice",
      plain ? " " + in_quotes(word) : "");
}

std::optional<std::string> shard_uri(const Job& job, const std::vector<std::string>& uris, int rank,
                                     std::string_view item) {
  if (uris.empty()) return std::nullopt;
  return UriTemplate(uris.at(uris.size() == 1 ? 0 : rank)).expand(job.name, rank, item);
}

std::string stem_of_report(const Job& job) {
  const bool builds_on_last =
      has_folder_outputs(job.spec) || (job.spec.items && job.spec.items->resume);
  if (!builds_on_last || job.generate_name.empty()) return job.name;
  return job.generate_name.substr(0, job.generate_name.find_last_not_of("-.") + 1);
}

}  // namespace

std::optional<std::string> fixed_folder(const std::string& uri) {
  const std::string prefix = UriTemplate(uri).fixed_prefix();
  const UriParts parts = split_uri(prefix);
  const bool has_folder = parts.scheme_name.empty() || !parts.path.empty();
  if (parts.scheme == Scheme::Http || !has_folder) return std::nullopt;
  return prefix.substr(0, prefix.rfind('/') + 1);
}

UriTemplate::UriTemplate(std::string_view text) : parts_(1) {
  for (std::string_view rest = text; !rest.empty();) {
    const bool doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (doubled || (rest[0] != '{' && rest[0] != '}')) {
      parts_.back().text += rest[0];
      rest.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const size_t close = rest.find('}');
    const std::string_view word = rest.substr(0, close == rest.npos ? 1 : close + 1);
    if (word == "{job}") {
      parts_.back().placeholder = Placeholder::Job;
    } else if (const auto width = width_in(word, "rank")) {
      parts_.back().placeholder = Placeholder::Rank;
      parts_.back().width = *width;
    } else if (const auto item_width = width_in(word, "item")) {
      parts_.back().placeholder = Placeholder::Item;
      parts_.back().width = *item_width;
    } else {
      refuse(text, word);
    }
    parts_.emplace_back();
    rest.remove_prefix(word.size());
  }
}

bool UriTemplate::has_rank() const {
  return std::ranges::contains(parts_, Placeholder::Rank, &Part::placeholder);
}

bool UriTemplate::has_item() const {
  return std::ranges::contains(parts_, Placeholder::Item, &Part::placeholder);
}

std::string UriTemplate::expand(std::string_view job_name, int rank, std::string_view item) const {
  const UriParts start = split_uri(fixed_prefix());
  const bool is_literal = start.scheme_name.empty() || start.scheme == Scheme::S3;
  std::string uri;
  for (const auto& [text, placeholder, width] : parts_) {
    uri += text;
    if (placeholder == Placeholder::Job) uri += job_name;
    if (placeholder == Placeholder::Rank) uri += fmt::format("{:0>{}}", rank, width);
    if (placeholder == Placeholder::Item) {
      uri.append(std::max(width, item.size()) - item.size(), '0');
      uri += is_literal ? std::string(item) : percent_encoded(item);
    }
  }
  return uri;
}

bool UriTemplate::covers(std::string_view job_name, std::string_view uri,
                         const std::function<bool(std::string_view)>& accepts) const {
  // How much of the URI the parts so far can stand for.
  std::set<size_t> ends{0};
  for (size_t index = 0; const auto& [text, placeholder, width] : parts_) {
    const std::string_view following =
        ++index < parts_.size() ? parts_[index].text : std::string_view();
    const bool is_ending = index + 1 == parts_.size() && following.empty();
    const std::string fixed = text + std::string(placeholder == Placeholder::Job ? job_name : "");
    std::set<size_t> next;
    for (size_t start : ends) {
      if (!uri.substr(start).starts_with(fixed)) continue;
      start += fixed.size();
      if (placeholder == Placeholder::None || placeholder == Placeholder::Job) next.insert(start);
      for (size_t end = start + 1; end <= uri.size(); ++end) {
        if (placeholder == Placeholder::Item) {
          const bool fits = is_ending ? end == uri.size() : uri.substr(end).starts_with(following);
          if (fits && accepts(uri.substr(start, end - start))) next.insert(end);
        } else if (placeholder == Placeholder::Rank && std::isdigit(uri[end - 1]) != 0) {
          next.insert(end);
        } else {
          break;
        }
      }
    }
    ends = std::move(next);
  }
  return parts_.back().text.ends_with('/') ? !ends.empty() : ends.contains(uri.size());
}

std::string without_placeholders(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  return escaped;
}

std::string shared_uri(const Job& job, const std::string& uri, std::string_view item) {
  return UriTemplate(uri).expand(job.name, 0, item);
}

bool has_item(const std::string& uri) { return UriTemplate(uri).has_item(); }

std::optional<std::string> input_uri(const Job& job, int rank, std::string_view item) {
  return shard_uri(job, job.spec.inputs, rank, item);
}

std::optional<std::string> output_uri(const Job& job, int rank, std::string_view item) {
  const std::vector<std::string>& outputs = job.spec.outputs;
  const bool is_one_file = outputs.size() == 1 && !is_folder(outputs[0]);
  if (rank > 0 && is_one_file && !UriTemplate(outputs[0]).has_rank()) return std::nullopt;
  return shard_uri(job, outputs, rank, item);
}

bool has_folder_outputs(const Spec& spec) {
  return !spec.outputs.empty() && is_folder(spec.outputs.front());
}

std::optional<std::string> working_path_of(std::string_view output) {
  const std::string mark = fmt::format("/{}/", kHereFolder);
  if (const size_t at = output.find(mark); at != output.npos) {
    output.remove_prefix(at + mark.size());
  }
  const std::string path = std::filesystem::path(output).lexically_normal();
  const bool is_within = !path.starts_with('/') && !path.starts_with("../") && path.ends_with('/');
  if (!is_within || !scheme_name_of(output).empty()) return std::nullopt;
  return path.substr(0, path.size() - 1);
}

std::pair<std::string, std::string> split_glob(std::string_view glob) {
  const size_t rest = glob.rfind('/', glob.find_first_of("*?[")) + 1;
  return {std::string(glob.substr(0, rest)), std::string(glob.substr(rest))};
}

std::vector<std::string> matches_as_inputs(const Items& items) {
  if (items.glob.empty()) return {};
  return {split_glob(items.glob).first + "{item}"};
}

std::optional<std::string> expected_uri(const Job& job, int rank, std::string_view item) {
  return job.spec.expect ? shard_uri(job, job.spec.expect->outputs, rank, item) : std::nullopt;
}

bool files_have_item(const Spec& spec) {
  return std::ranges::any_of(spec.files, has_item, &ExtraFile::uri);
}

bool function_has_item(const Spec& spec) { return spec.function.contains("{item"); }

std::string function_of(const Job& job, std::string_view item) {
  return function_has_item(job.spec) ? shared_uri(job, job.spec.function, item) : job.spec.function;
}

std::vector<ResultFile> result_files(const Job& job, std::string_view item) {
  std::vector<ResultFile> files;
  std::map<std::string, size_t> places;
  for (size_t index = 0; index < job.spec.results.size(); ++index) {
    const std::string& uri = job.spec.results[index].uri;
    if (uri.empty()) continue;
    const auto [place, is_new] = places.try_emplace(uri, files.size());
    if (is_new) files.push_back({shared_uri(job, uri, item)});
    files[place->second].results.push_back(index);
  }
  return files;
}

std::optional<std::string> report_uri(const Job& job) {
  if (!job.spec.report.empty()) return shared_uri(job, job.spec.report);
  std::vector<std::string> outputs = job.spec.outputs;
  for (const Result& result : job.spec.results) {
    if (!result.uri.empty()) outputs.push_back(result.uri);
  }
  for (const std::string& output : outputs) {
    if (const auto folder = fixed_folder(output))
      return *folder + stem_of_report(job) + ".report.json";
  }
  return std::nullopt;
}

std::optional<std::string> failure_record_uri(const Job& job) {
  const std::optional<std::string> report = report_uri(job);
  if (!report || split_uri(*report).scheme == Scheme::Http) return std::nullopt;
  return *report + kFailureRecordEnding;
}

}  // namespace rankrun::inline api
