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
#include "data/folders/listing.h"
#include "data/folders/nesting.h"
#include "data/folders/reports.h"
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
    {"/spec/requirements", true},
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

LocalFiles::LocalFiles(Json object, Job job, std::string base_folder)
    : object_(std::move(object)), base_folder_(std::move(base_folder)) {
  if (job.spec.items && !job.spec.items->glob.empty()) add_glob(job);
  folders::check_nesting(job, base_folder_);
  for (const auto& [name, is_read] : kUriFields) {
    const Pointer field(name);
    if (field.back() == "requirements" && job.spec.requirements_uri.empty()) continue;
    const Json value = object_.contains(field) ? object_[field] : Json();
    if (value.is_string()) add(field, job, is_read, 0);
    for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
      const auto rank = value.size() == 1 ? std::nullopt : std::optional<int>(i);
      if (value[i].is_string()) add(field / i, job, is_read, rank);
      if (!kube::text(value[i], {"uri"}).empty()) add(field / i / "uri", job, is_read, 0);
    }
  }
}

void LocalFiles::add_glob(Job& job) {
  const Pointer field("/spec/items/glob");
  const auto [fixed, rest] = split_glob(shared_uri(job, job.spec.items->glob));
  const bool is_local = split_uri(fixed).scheme_name.empty() && !is_mounted(object_, fixed);
  if (!is_local) return;
  try {
    folders::list_items(job, base_folder_);
  } catch (const Error& error) {
    throw Error(Reason::InvalidSpec, "{}; for a path in the pods, use file://", error.what());
  }
  const size_t folder = add_folder(fixed);
  places_.push_back({field, folder, without_placeholders(rest)});
  for (const std::string& name : job.spec.items->names) add_upload(folder, name);
}

size_t LocalFiles::add_folder(const std::string& path) {
  const std::string folder =
      std::filesystem::weakly_canonical(std::filesystem::path(base_folder_) / path) / "";
  for (size_t number = 0; number < folders_.size(); ++number) {
    if (folders_[number] == folder && number != here_) return number;
  }
  folders_.push_back(folder);
  return folders_.size() - 1;
}

std::string LocalFiles::name_of(size_t folder) const {
  return folder == here_ ? std::string(kHereFolder) : std::to_string(folder);
}

void LocalFiles::add(const Pointer& field, const Job& job, bool is_read, std::optional<int> rank) {
  const std::string uri = object_[field];
  const std::string fixed = UriTemplate(uri).fixed_prefix();
  if (!split_uri(uri).scheme_name.empty() || is_mounted(object_, fixed)) return;

  size_t rest = 0;
  for (auto slashes = std::ranges::count(fixed, '/'); slashes > 0; --slashes) {
    rest = uri.find('/', rest) + 1;
  }
  const std::string fixed_path = fixed.substr(0, fixed.rfind('/') + 1);
  if (const auto path = is_read ? std::nullopt : working_path_of(uri)) {
    if (!here_) folders_.push_back(std::filesystem::path(base_folder_) / "");
    if (!here_) here_ = folders_.size() - 1;
    places_.push_back({field, *here_, *path + '/'});
  } else {
    places_.push_back({field, add_folder(fixed_path), uri.substr(rest)});
  }
  if (is_read && job.spec.items && job.spec.items->count == 0 && has_item(uri)) {
    throw Error(Reason::InvalidSpec,
                "{} is on this machine, but only the pods know the matches of the glob", uri);
  }
  if (is_read || is_folder(uri)) add_files(places_.back(), job, is_read, rank);
  // A stand-in has a number for its name.
  if (field.to_string().starts_with("/spec/files/") && is_folder(uri) && uri.size() == rest) {
    Json& path = object_[field.parent_pointer()]["path"];
    path = folders::path_of_folder({.path = path.is_string() ? path : ""}, fixed);
  }
  if (is_read) return;
  has_outputs_ = true;
  const std::string folder = storage::Uri(fixed_path, base_folder_).text();
  // Better now than when the job has run.
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || ::access(folder.c_str(), W_OK) != 0) {
    throw Error(Reason::InvalidSpec,
                "cannot write to the folder {}: {}; for a path in the pods, use file://", folder,
                error ? error.message() : errno_text());
  }
}

void LocalFiles::add_files(const Place& place, const Job& job, bool is_read,
                           std::optional<int> rank) try {
  const UriTemplate rest(place.rest);
  const int ranks = rest.has_rank() && !rank ? group_size(job.spec) : 1;
  const int items = rest.has_item() ? job.spec.items->count : 1;
  const bool is_code = place.field.to_string().starts_with("/spec/files/");
  for (int item = 0; item < items; ++item) {
    for (int each = 0; each < ranks; ++each) {
      const std::string name = rest.expand(job.name, rank.value_or(each),
                                           rest.has_item() ? item_name(*job.spec.items, item) : "");
      const storage::Uri path(folders_[place.folder] + name, "/");
      if (!is_read) {
        output_folders_.insert(path.text());
      } else if (is_folder(path.text())) {
        for (const storage::Entry& file :
             is_code ? folders::list_code(path, {job, base_folder_}) : folders::list_files(path)) {
          add_upload(place.folder, name + file.name);
        }
      } else {
        add_upload(place.folder, name);
      }
    }
  }
} catch (const Error& error) {
  throw Error(Reason::InvalidSpec, "{}; for a path in the pods, use file://", error.what());
}

void LocalFiles::add_upload(size_t folder, const std::string& name) {
  const auto [upload, is_new] = uploads_.try_emplace(name_of(folder) + '/' + name);
  const std::string path = folders_[folder] + name;
  if (is_new) upload->second = {path, storage::open({path, "/"})->size()};
}

Json LocalFiles::upload(const std::string& staging, const std::stop_token& stop) const {
  std::vector<std::string> names;
  std::vector<storage::Entry> files;
  uint64_t bytes = 0;
  for (const auto& [name, file] : uploads_) {
    names.push_back(name);
    bytes += files.emplace_back(file).size;
  }
  if (!files.empty()) {
    say("uploading {} ({}) to {}", counted(std::ssize(files), "file"), console::in_bytes(bytes),
        staging.starts_with("client:") ? "the pods" : staging);
  }
  const storage::Writer writer{random_hex(16)};
  storage::for_each_file(files, [&](size_t i) {
    heed(stop);
    const storage::Uri from(files[i].name, "/");
    const storage::Uri to(staging + "/" + names[i], "/");
    if (files[i].size <= storage::kSmallFileBytes) {
      const std::string text = storage::read_whole(from);
      if (storage::create(to, std::as_bytes(std::span(text)))) return;
    }
    storage::stage_copy(from, to, writer, [&] { heed(stop); }).staged->publish();
  });

  Json object = object_;
  for (const auto& [field, folder, rest] : places_) {
    object[field] = fmt::format("{}/{}/{}", without_placeholders(staging), name_of(folder), rest);
  }
  return object;
}

std::optional<std::string> LocalFiles::path_of(const std::string& uri,
                                               const std::string& staging) const {
  for (size_t number = 0; number < folders_.size(); ++number) {
    const std::string stand_in = fmt::format("{}/{}/", staging, name_of(number));
    if (uri.starts_with(stand_in)) return folders_[number] + uri.substr(stand_in.size());
  }
  return std::nullopt;
}

std::vector<std::string> LocalFiles::written(const std::string& staging,
                                             const std::string& report) const {
  std::vector<std::string> uris;
  for (const storage::Marker& object : storage::markers_in({staging, "/"})) {
    std::string uri = staging + '/' + object.name;
    const bool is_bookkeeping =
        object.name.contains("/.rankrun.") || uri.starts_with(report + ".claim/") ||
        uri.starts_with(report + ".items-") || uri == report + folders::StaleFiles::kNoteEnding;
    if (!uploads_.contains(object.name) && !is_bookkeeping) uris.push_back(std::move(uri));
  }
  return uris;
}

std::string LocalFiles::with_local_paths(std::string json, const std::string& staging) const {
  for (size_t number = 0; number < folders_.size(); ++number) {
    const std::string stand_in = in_json(fmt::format("{}/{}/", staging, name_of(number)));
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
