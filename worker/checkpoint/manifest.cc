#include "worker/checkpoint/manifest.h"

#include <ranges>

#include <nlohmann/json.hpp>

#include "common/api/json.h"
#include "common/api/limits.h"
#include "common/api/uri_syntax.h"
#include "common/base/crypto.h"
#include "common/base/error.h"

namespace rankrun::worker::checkpoint {
namespace {

constexpr int kFormat = 1;

bool is_digest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

auto files_below(std::map<std::string, File>& files, const std::string& folder) {
  std::string past = folder;
  ++past.back();
  return std::pair(files.lower_bound(folder), files.lower_bound(past));
}

void check_shape(std::map<std::string, File>& files) {
  if (files.size() > kMaxFolderFiles) {
    throw Error(Reason::BadModule, "the checkpoint has more than {} files", kMaxFolderFiles);
  }
  for (const std::string& name : files | std::views::keys) {
    if (const auto [first, last] = files_below(files, name + '/'); first != last) {
      throw Error(Reason::BadModule,
                  "in the checkpoint, {} is a file in one pod and a folder in another", name);
    }
  }
}

}  // namespace

std::string File::object() const { return fmt::format("files/{}-{}", stored_with, sha256); }

uint64_t Manifest::bytes() const {
  uint64_t sum = 0;
  for (const File& file : files | std::views::values) sum += file.size;
  return sum;
}

std::string text_of(const Manifest& manifest) {
  Json files = Json::object();
  for (const auto& [name, file] : manifest.files) {
    files[name] = {{"bytes", file.size}, {"sha256", file.sha256}, {"storedWith", file.stored_with}};
  }
  const Json json = {{"formatVersion", kFormat},
                     {"number", manifest.number},
                     {"job", {{"uid", manifest.job_uid}, {"name", manifest.job_name}}},
                     {"attempt", manifest.attempt},
                     {"time", manifest.time},
                     {"filesSha256", sha256(files.dump())},
                     {"files", files}};
  return json.dump(1) + '\n';
}

Manifest parse_manifest(std::string_view text) try {
  const Json json = Json::parse(text);
  // That is no damage, and so no reason to go back to an earlier one and remove this.
  if (json.at("formatVersion") > kFormat) {
    throw Error(Reason::InvalidSpec, "a later release of rankrun has written the checkpoint");
  }
  const Json& files = json.at("files");
  bool is_sound = json.at("filesSha256") == sha256(files.dump());
  Manifest manifest{json.at("number"), json.at("job").at("uid"), json.at("job").at("name"),
                    json.at("attempt"), json.at("time")};
  for (const auto& [name, entry] : files.items()) {
    const File& file =
        manifest.files[name] = {entry.at("bytes"), entry.at("sha256"), entry.at("storedWith")};
    is_sound &= is_plain_path(name) && is_digest(file.sha256);
  }
  if (!is_sound) throw Error(Reason::BadInput, "its list of files is damaged");
  return manifest;
} catch (const Json::exception&) {
  throw Error(Reason::BadInput, "its list of files is damaged");
}

std::map<std::string, int> apply(const std::vector<Changes>& by_pod, Manifest& manifest) {
  std::map<std::string, File>& files = manifest.files;
  std::map<std::string, int64_t> stored;
  for (const File& file : files | std::views::values) stored[file.sha256] = file.stored_with;
  for (const Changes& changes : by_pod) {
    for (const std::string& name : changes.removed) {
      if (!name.ends_with('/')) {
        files.erase(name);
        continue;
      }
      const auto [first, last] = files_below(files, name);
      files.erase(first, last);
    }
  }

  std::map<std::string, int> writers;
  std::map<std::string, int> uploaders;
  for (int pod = 0; pod < std::ssize(by_pod); ++pod) {
    for (auto [name, file] : by_pod[pod].written) {
      const auto [writer, is_first] = writers.try_emplace(name, pod);
      if (!is_first && files.at(name).sha256 != file.sha256) {
        throw Error(Reason::BadModule,
                    "pods {} and {} wrote different contents to {} in the checkpoint; write it on "
                    "one rank, or put the rank in its name",
                    writer->second, pod, name);
      }
      const auto [content, is_new] = stored.try_emplace(file.sha256, manifest.number);
      if (is_new) uploaders[file.sha256] = pod;
      file.stored_with = content->second;
      files[name] = file;
    }
  }
  check_shape(files);
  return uploaders;
}

}  // namespace rankrun::worker::checkpoint
