#include "cli/kubectl/local_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "cli/console/table.h"
#include "cli/kubectl/outputs.h"
#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/crypto.h"
#include "common/base/text.h"
#include "data/storage/copy.h"
#include "data/storage/network.h"
#include "operator/kube/object.h"

namespace rankrun::kubectl {
namespace {

using Pointer = Json::json_pointer;

// A field of the spec that is a URI, a list of URIs, or a list of objects with one.
struct UriField {
  const char* pointer;
  bool is_read;
};

constexpr auto kUriFields = std::to_array<UriField>({
    {"/spec/module", true},
    {"/spec/files", true},
    {"/spec/iree/parameters", true},
    {"/spec/inputs", true},
    {"/spec/arguments", true},
    {"/spec/expect/outputs", true},
    {"/spec/outputs", false},
    {"/spec/results", false},
    {"/spec/report", false},
});

bool is_mounted(const Json& object, const std::string& path) {
  for (const Json& container : kube::field(object, {"spec", "podTemplate", "spec", "containers"})) {
    for (const Json& mount : kube::field(container, {"volumeMounts"})) {
      const std::filesystem::path folder = kube::text(mount, {"mountPath"});
      if (folder.is_absolute() && (path + "/").starts_with((folder / "").string())) return true;
    }
  }
  return false;
}

std::string in_json(const std::string& text) {
  const std::string quoted = json_text(Json(text));
  return quoted.substr(0, quoted.size() - 1);
}

}  // namespace

LocalFiles::LocalFiles(Json object, const Job& job, std::string base_folder)
    : object_(std::move(object)), base_folder_(std::move(base_folder)) {
  for (const auto& [name, is_read] : kUriFields) {
    const Pointer field(name);
    const Json value = object_.contains(field) ? object_[field] : Json();
    if (value.is_string()) add(field, job, is_read, 0);
    for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
      const auto rank = value.size() == 1 ? std::nullopt : std::optional<int>(i);
      if (value[i].is_string()) add(field / i, job, is_read, rank);
      if (!kube::text(value[i], {"uri"}).empty()) add(field / i / "uri", job, is_read, 0);
    }
  }
}

void LocalFiles::add(const Pointer& field, const Job& job, bool is_read, std::optional<int> rank) {
  const std::string uri = object_[field];
  const std::string fixed = UriTemplate(uri).fixed_prefix();
  if (!split_uri(uri).scheme_name.empty() || is_mounted(object_, fixed)) return;

  size_t rest = 0;
  for (auto slashes = std::ranges::count(fixed, '/'); slashes > 0; --slashes) {
    rest = uri.find('/', rest) + 1;
  }
  const std::string folder =
      std::filesystem::weakly_canonical(std::filesystem::path(base_folder_) /
                                        fixed.substr(0, fixed.rfind('/') + 1)) /
      "";
  const size_t number = std::ranges::find(folders_, folder) - folders_.begin();
  if (number == folders_.size()) folders_.push_back(folder);
  places_.push_back({field, number, uri.substr(rest)});

  if (is_read) return add_files(places_.back(), job, rank);
  has_outputs_ = true;
  // Better now than when the job has run.
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || ::access(folder.c_str(), W_OK) != 0) {
    throw Error(Reason::InvalidSpec,
                "cannot write to the folder {}: {}; for a path in the pods, use file://", folder,
                error ? error.message() : errno_text());
  }
}

void LocalFiles::add_files(const Place& place, const Job& job, std::optional<int> rank) {
  const UriTemplate rest(place.rest);
  const int ranks = rest.has_rank() && !rank ? group_size(job.spec) : 1;
  const int items = rest.has_item() ? job.spec.items->count : 1;
  for (int item = 0; item < items; ++item) {
    for (int each = 0; each < ranks; ++each) {
      const std::string name = rest.expand(job.name, rank.value_or(each),
                                           rest.has_item() ? item_name(*job.spec.items, item) : "");
      const std::string path = folders_[place.folder] + name;
      if (!uploads_.emplace(fmt::format("{}/{}", place.folder, name), path).second) continue;
      try {
        upload_bytes_ += storage::open({path, "/"})->size();
      } catch (const Error& error) {
        throw Error(Reason::InvalidSpec, "{}; for a path in the pods, use file://", error.what());
      }
    }
  }
}

Json LocalFiles::upload(const std::string& staging, const std::stop_token& stop) const {
  if (!uploads_.empty()) {
    say("uploading {} ({}) to {}", counted(std::ssize(uploads_), "file"),
        console::in_bytes(upload_bytes_), staging);
  }
  const std::vector<std::pair<std::string, std::string>> files(uploads_.begin(), uploads_.end());
  const storage::Writer writer{random_hex(16)};
  storage::in_parallel(files.size(), [&](size_t i) {
    const auto& [name, path] = files[i];
    storage::stage_copy({path, "/"}, {staging + "/" + name, "/"}, writer, [&] {
      heed(stop);
    }).staged->publish();
  });
  Json object = object_;
  for (const auto& [field, folder, rest] : places_) {
    object[field] = fmt::format("{}/{}/{}", without_placeholders(staging), folder, rest);
  }
  return object;
}

std::optional<std::string> LocalFiles::path_of(const std::string& uri,
                                               const std::string& staging) const {
  for (size_t number = 0; number < folders_.size(); ++number) {
    const std::string stand_in = fmt::format("{}/{}/", staging, number);
    if (uri.starts_with(stand_in)) return folders_[number] + uri.substr(stand_in.size());
  }
  return std::nullopt;
}

std::vector<std::string> LocalFiles::written(const std::string& staging,
                                             const std::string& report) const {
  std::vector<std::string> uris;
  for (const storage::Marker& object : storage::markers_in({staging, "/"})) {
    std::string uri = staging + '/' + object.name;
    const bool is_bookkeeping = object.name.contains("/.rankrun.") ||
                                uri.starts_with(report + ".claim/") ||
                                uri.starts_with(report + ".items-");
    if (!uploads_.contains(object.name) && !is_bookkeeping) uris.push_back(std::move(uri));
  }
  return uris;
}

std::string LocalFiles::with_local_paths(std::string json, const std::string& staging) const {
  for (size_t number = 0; number < folders_.size(); ++number) {
    const std::string stand_in = in_json(fmt::format("{}/{}/", staging, number));
    const std::string folder = in_json(folders_[number]);
    std::string replaced;
    size_t from = 0;
    for (size_t at = 0; (at = json.find(stand_in, from)) != json.npos;
         from = at + stand_in.size()) {
      replaced.append(json, from, at - from).append(folder);
    }
    json = replaced.append(json, from);
  }
  return json;
}

}  // namespace rankrun::kubectl
