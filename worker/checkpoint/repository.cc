#include "worker/checkpoint/repository.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <ranges>

#include <nlohmann/json.hpp>

#include "common/api/json.h"
#include "common/base/crypto.h"
#include "data/storage/copy.h"
#include "data/storage/network.h"
#include "worker/rank/pod_cache.h"

namespace rankrun::worker::checkpoint {
namespace {

constexpr std::string_view kAnnouncement = "uploading.json";

std::string manifest_name(int64_t number) { return fmt::format("checkpoint-{:06}.json", number); }

// 0 unless the name has one after this prefix.
int64_t number_in(std::string_view name, std::string_view prefix) {
  int64_t number = 0;
  if (name.starts_with(prefix)) std::from_chars(name.begin() + prefix.size(), name.end(), number);
  return number;
}

bool is_object(const std::string& name) {
  constexpr size_t kDigestSize = 64;
  const int64_t number = number_in(name, "files/");
  return number > 0 && name.size() == File{.stored_with = number}.object().size() + kDigestSize;
}

void remove_if_there(const storage::Uri& uri) {
  if (const auto version = storage::version_of(uri)) storage::remove(uri, *version);
}

std::unique_ptr<storage::Staged> stage_text(const storage::Uri& uri, const std::string& text,
                                            const storage::Writer& writer) {
  const auto bytes = std::as_bytes(std::span(text));
  return storage::stage(uri, {&bytes, 1}, writer);
}

}  // namespace

std::string sha256_of(const std::string& path) {
  const Tensor bytes = rank::map_file(path);
  return sha256({reinterpret_cast<char*>(bytes.data.get()), bytes.byte_count()});
}

void Repository::list() {
  numbers_.clear();
  objects_.clear();
  if (const auto path = folder_.local_path(); path && !std::filesystem::exists(*path)) return;
  const auto visit = [this](const storage::Entry& entry) {
    const int64_t number = number_in(entry.name, "checkpoint-");
    if (number > 0 && entry.name == manifest_name(number)) numbers_.insert(number);
    if (is_object(entry.name)) objects_[entry.name] = entry.size;
  };
  storage::list(folder_, visit, [](const std::string& name) { return name.starts_with("files"); });
}

void Repository::check_whole(const Manifest& manifest) const {
  for (const auto& [name, file] : manifest.files) {
    const auto object = objects_.find(file.object());
    if (object == objects_.end()) throw Error(Reason::BadInput, "its file {} is missing", name);
    if (object->second != file.size) {
      throw Error(Reason::BadInput, "its file {} has {} bytes, not {}", name, object->second,
                  file.size);
    }
  }
}

Manifest Repository::read(int64_t number) const {
  Manifest manifest = parse_manifest(storage::read_whole(folder_.below(manifest_name(number))));
  manifest.number = number;
  return manifest;
}

void Repository::fetch(const File& file, const std::string& path) const {
  const storage::Uri object = folder_.below(file.object());
  rank::download(object, path);
  if (sha256_of(path) == file.sha256) return;
  std::filesystem::remove(path);
  throw Error(Reason::BadInput, "{} is damaged", object.redacted());
}

void Repository::store(const File& file, const std::string& path,
                       const storage::Writer& writer) const {
  storage::stage_copy({path, "/"}, folder_.below(file.object()), writer, [] {}).staged->publish();
}

std::unique_ptr<storage::Staged> Repository::stage(const Manifest& manifest,
                                                   const storage::Writer& writer) {
  staged_text_ = text_of(manifest);
  return stage_text(folder_.below(manifest_name(manifest.number)), staged_text_, writer);
}

void Repository::announce(const Manifest& manifest, const storage::Writer& writer) const {
  std::set<std::string> names{manifest_name(manifest.number)};
  for (const File& file : manifest.files | std::views::values) {
    if (file.stored_with == manifest.number) names.insert(file.object());
  }
  const std::string text =
      Json{{"uid", writer.job_uid}, {"attempt", writer.attempt}, {"names", names}}.dump();
  stage_text(folder_.below(kAnnouncement), text, writer)->publish();
}

void Repository::discard_announced() const {
  const storage::Uri uri = folder_.below(kAnnouncement);
  if (!storage::version_of(uri)) return;
  const Json word = Json::parse(storage::read_whole(uri), nullptr, /*allow_exceptions=*/false);
  if (!word.is_object()) return;
  const storage::Writer next{word.value("uid", ""), word.value("attempt", 0) + 1};
  auto names = word.value("names", std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) { return name.contains(".."); });
  names.emplace_back(kAnnouncement);
  storage::in_parallel(names.size(),
                       [&](size_t i) { storage::discard_earlier(folder_.below(names[i]), next); });
}

void Repository::remove_announcement() const { remove_if_there(folder_.below(kAnnouncement)); }

void Repository::prune(const std::vector<Manifest>& kept) const {
  const int64_t newest = std::ranges::max(kept | std::views::transform(&Manifest::number));
  for (const int64_t number : numbers_) {
    if (number < newest && !std::ranges::contains(kept, number, &Manifest::number)) {
      remove_if_there(folder_.below(manifest_name(number)));
    }
  }
  std::set<std::string> needed;
  for (const Manifest& manifest : kept) {
    for (const File& file : manifest.files | std::views::values) needed.insert(file.object());
  }
  std::vector<std::string> unneeded;
  for (const std::string& name : objects_ | std::views::keys) {
    if (!needed.contains(name) && number_in(name, "files/") <= newest) unneeded.push_back(name);
  }
  storage::in_parallel(unneeded.size(),
                       [&](size_t i) { remove_if_there(folder_.below(unneeded[i])); });
}

}  // namespace rankrun::worker::checkpoint
