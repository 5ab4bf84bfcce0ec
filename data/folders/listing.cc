#include "data/folders/listing.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "common/api/limits.h"
#include "common/api/uri_syntax.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "data/storage/copy.h"
#include "data/storage/volume.h"

namespace rankrun::folders {
namespace {

// A folder's URI, or a file's, with the links in the folder followed.
std::string without_links(const storage::Uri& uri) {
  if (!uri.local_path()) return uri.text();
  const size_t name = uri.text().rfind('/') + 1;
  const std::filesystem::path folder = storage::Links().follow(uri.text().substr(0, name));
  return folder / uri.text().substr(name);
}

class Ignores {
 public:
  explicit Ignores(storage::Uri root) : root_(std::move(root)) {}

  bool has(const std::string& path, bool is_folder) {
    bool is_ignored = false;
    size_t start = 0;
    do {
      file_in(path.substr(0, start)).judge(path.substr(start), is_folder, is_ignored);
      start = path.find('/', start) + 1;
    } while (start != 0);
    return is_ignored || path == ".git" || path.ends_with("/.git");
  }

 private:
  const IgnoreFile& file_in(const std::string& folder) {
    if (const auto known = files_.find(folder); known != files_.end()) return known->second;
    const storage::Uri uri = root_.below(folder + ".gitignore");
    const std::string text = storage::version_of(uri) ? storage::read_whole(uri) : "";
    return files_.emplace(folder, text).first->second;
  }

  const storage::Uri root_;
  std::map<std::string, IgnoreFile> files_;
};

std::vector<storage::Entry> list_wanted(const storage::Uri& folder,
                                        const std::function<bool(const std::string&)>& wants,
                                        const storage::FolderFilter& enters) {
  std::vector<storage::Entry> files;
  const auto take = [&](storage::Entry file) {
    if (!wants(file.name)) return;
    if (files.size() == kMaxItems) {
      throw Error(Reason::BadInput, "there are more than {} such files", kMaxItems);
    }
    files.push_back(std::move(file));
  };
  storage::list(folder, take, enters);
  std::ranges::sort(files, {}, &storage::Entry::name);
  for (const storage::Entry& file : files) check_name(folder, file.name);
  return files;
}

}  // namespace

OwnOutputs::OwnOutputs(const Job& job, const std::string& base_folder) : job_name_(job.name) {
  std::vector<std::string> uris = job.spec.outputs;
  for (const Result& result : job.spec.results) {
    if (!result.uri.empty()) uris.push_back(result.uri);
  }
  for (const std::string& uri : uris) {
    const std::optional<std::string> folder = fixed_folder(uri);
    if (!folder) continue;
    const std::string rest = uri.substr(without_placeholders(*folder).size());
    const storage::Uri place(*folder, base_folder);
    const bool is_encoded = place.local_path() && !scheme_name_of(uri).empty();
    outputs_.emplace_back(without_placeholders(without_links(place)) +
                          (is_encoded ? percent_decoded(rest) : rest));
  }
  if (const auto report = report_uri(job)) report_ = without_links({*report, base_folder});
  if (const auto& items = job.spec.items; items && !items->glob.empty()) {
    glob_.emplace(split_glob(shared_uri(job, items->glob)).second, /*hides_dots=*/true);
  } else if (items) {
    names_.insert(items->names.begin(), items->names.end());
  }
}

bool OwnOutputs::is_item(std::string_view name) const {
  if (glob_) return glob_->matches(name);
  return names_.empty() ? name.find_first_not_of("0123456789") == name.npos : names_.contains(name);
}

bool OwnOutputs::has(std::string_view uri) const {
  if (!report_.empty() && (uri == report_ || uri.starts_with(report_ + '.'))) return true;
  if (uri.contains("/.rankrun.") || uri.substr(uri.rfind('/')).starts_with("/.rankrun-"))
    return true;
  return std::ranges::any_of(outputs_, [&](const UriTemplate& output) {
    return output.covers(job_name_, uri, [this](std::string_view name) { return is_item(name); });
  });
}

void check_name(const storage::Uri& folder, const std::string& name) {
  const std::string padded = '/' + name + '/';
  if (padded.contains("//") || padded.contains("/./") || padded.contains("/../")) {
    throw Error(Reason::BadInput, "{} has the file {:?}, in whose name a part is empty, . or ..",
                folder.redacted(), name);
  }
  if (visible(name) != name || name.find_first_of("\n\t") != name.npos) {
    throw Error(Reason::BadInput,
                "{} has the file {:?}, whose name holds a control character or is not UTF-8",
                folder.redacted(), name);
  }
}

std::vector<storage::Entry> list_files(const storage::Uri& folder) {
  const auto all = [](const std::string&) { return true; };
  std::vector<storage::Entry> files = list_wanted(folder, all, all);
  if (files.empty()) throw Error(Reason::BadInput, "the folder {} has no file", folder.redacted());
  return files;
}

std::vector<storage::Entry> list_code(const storage::Uri& folder, const OwnOutputs& own) {
  const std::string place = without_links(folder);
  Ignores ignores(folder);
  std::vector<storage::Entry> files = list_wanted(
      folder, [&](const auto& name) { return !ignores.has(name, false) && !own.has(place + name); },
      [&](const auto& name) { return !ignores.has(name, true) && !own.has(place + name + '/'); });
  if (files.empty()) {
    throw Error(Reason::BadInput, "the folder {} has no file that its .gitignore leaves in",
                folder.redacted());
  }
  return files;
}

void list_items(Job& job, const std::string& base_folder) try {
  Items& items = job.spec.items.value();
  const std::string glob = shared_uri(job, items.glob);
  const auto [fixed, rest] = split_glob(glob);
  const storage::Uri folder(fixed, base_folder);
  const std::string place = without_links(folder);
  const Pattern pattern(rest, /*hides_dots=*/true);
  const OwnOutputs own(job, base_folder);
  std::vector<storage::Entry> files = list_wanted(
      folder, [&](const auto& name) { return pattern.matches(name) && !own.has(place + name); },
      [&](const auto& name) { return pattern.reaches_into(name); });
  if (files.empty()) {
    throw Error(Reason::BadInput, "{}{} matches no file, other than the job's own outputs",
                folder.redacted(), rest);
  }
  for (storage::Entry& file : files) items.names.push_back(std::move(file.name));
  items.count = static_cast<int>(files.size());
} catch (const Error& error) {
  throw error.within("spec.items.glob");
}

std::string path_of_folder(const ExtraFile& file, std::string_view uri) {
  if (!file.path.empty()) return file.path;
  const UriParts parts = split_uri(uri);
  const bool is_encoded = parts.scheme == Scheme::File && !parts.scheme_name.empty();
  const std::filesystem::path path =
      is_encoded ? percent_decoded(parts.path) : std::string(parts.path);
  const std::string name = path.parent_path().filename();
  return name.empty() || name == ".." ? "." : name;
}

}  // namespace rankrun::folders
