#include "data/folders/listing.h"

#include <unistd.h>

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
  explicit Ignores(const storage::Uri& folder) : root_(folder) {
    if (!folder.local_path()) return;
    const std::string own = without_links(folder);
    std::string top = own;
    while (::access((top + ".git").c_str(), F_OK) != 0) {
      if (top == "/") return;
      top.resize(top.rfind('/', top.size() - 2) + 1);
    }
    root_ = {top, "/"};
    const std::string below = own.substr(top.size());
    for (size_t end = below.find('/'); end != below.npos; end = below.find('/', end + 1)) {
      if (!has(below.substr(0, end), true)) continue;
      root_ = folder;
      files_.clear();
      return;
    }
    prefix_ = below;
  }

  bool has(const std::string& name, bool is_folder) {
    const std::string path = prefix_ + name;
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

  storage::Uri root_;
  std::string prefix_;  // From there to the folder.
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

OwnOutputs::OwnOutputs(const Job& job, const std::string& base_folder, bool any_match)
    : job_name_(job.name) {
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
  if (const auto& items = job.spec.items; items && items->count == 0) {
    const auto [fixed, rest] = split_glob(shared_uri(job, items->glob));
    glob_.emplace(rest, /*hides_dots=*/true);
    if (!any_match) glob_folder_.emplace(fixed, base_folder);
  } else if (items) {
    names_.insert(items->names.begin(), items->names.end());
  }
}

bool OwnOutputs::is_item(std::string_view name) const {
  if (glob_ && (!glob_folder_ || !glob_->matches(name))) return glob_->matches(name);
  if (glob_) {
    const storage::Uri match = glob_folder_->below(name);
    std::error_code missing;
    return match.local_path() ? std::filesystem::is_regular_file(match.text(), missing)
                              : storage::version_of(match).has_value();
  }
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
  if (!is_plain_path(name)) {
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
    throw Error(Reason::BadInput, "the folder {} has no file that .gitignore leaves in",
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
  const OwnOutputs own(job, base_folder, /*any_match=*/true);
  std::vector<std::string> passed_over;
  const auto wants = [&](const std::string& name) {
    if (!pattern.matches(name)) return false;
    if (!own.has(place + name)) return true;
    passed_over.push_back(name);
    return false;
  };
  std::vector<storage::Entry> files =
      list_wanted(folder, wants, [&](const auto& name) { return pattern.reaches_into(name); });
  if (files.empty()) {
    throw Error(Reason::BadInput, "{}{} matches no file, other than the job's own outputs",
                folder.redacted(), rest);
  }
  for (storage::Entry& file : files) items.names.push_back(std::move(file.name));
  items.count = static_cast<int>(files.size());
  if (passed_over.empty()) return;
  // Nothing tells the output of an item that is gone from a file of the user's.
  const OwnOutputs present(job, base_folder);
  std::erase_if(passed_over, [&](const std::string& name) { return present.has(place + name); });
  if (passed_over.empty()) return;
  fmt::print(stderr, "the glob passes over {} named like the job's outputs, such as {:?}\n",
             counted(std::ssize(passed_over), "file"), std::ranges::min(passed_over));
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
